package config

import (
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

const defaultMetricsAddress = "127.0.0.1:9464"

func readMetrics(root *table, c *Config) {
	t := root.table("metrics")
	if address := parsed(t, "listen", defaultMetricsAddress, `"`+defaultMetricsAddress+`"`, parseListen); t.present() {
		c.MetricsAddress = address
	}
}

// parseListen takes no name but localhost, so that listening never waits for a
// resolver. A bare port is on loopback, and an empty address is off.
func parseListen(text string) (string, error) {
	if text = strings.TrimPrefix(text, "tcp:"); text == "" {
		return "", nil
	}
	if !strings.Contains(text, ":") {
		text = "localhost:" + text
	}
	host, port, err := net.SplitHostPort(text)
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	_, badHost := netip.ParseAddr(host)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil || host != "" && badHost != nil {
		return "", errors.New("is not an IP address and a port")
	}
	return net.JoinHostPort(host, port), nil
}
