// Command cachingproxy is a caching reverse proxy: httpcache around httputil.ReverseProxy.
//
//	go run ./examples/cachingproxy -listen 127.0.0.1:8080 -origin http://127.0.0.1:3000
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"headroom/cacheengine"
	"headroom/cacheengine/httpcache"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "the `address` to serve")
	origin := flag.String("origin", "", "the `URL` to forward to, such as http://127.0.0.1:3000")
	mebibytes := flag.Int64("memory", 32, "the cache's limit, in `MiB`")
	flag.Parse()
	log.SetFlags(0)
	log.SetPrefix("cachingproxy: ")
	log.Fatal(run(*listen, *origin, *mebibytes<<20))
}

func run(listen, origin string, memory int64) error {
	target, err := url.Parse(origin)
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return errors.New("-origin needs a URL with a scheme, such as http://127.0.0.1:3000")
	}
	engine, err := cacheengine.New(cacheengine.Config{MaxMemory: memory})
	if err != nil {
		return fmt.Errorf("-memory: %w", err)
	}
	defer engine.Close()

	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.SetXForwarded()
			r.Out.Host = r.In.Host // so that the origin's Location fields name this proxy
		},
		Transport: &http.Transport{
			DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			MaxIdleConnsPerHost: 64,
			IdleConnTimeout:     time.Minute,
			DisableCompression:  true, // the encoding is between the client and the origin
		},
	}
	cache := httpcache.New(engine, proxy, httpcache.Config{})
	defer cache.Close()

	listener, err := net.Listen("tcp", listen)
	if err != nil {
		return err
	}
	log.Printf("serving http://%s for %s", listener.Addr(), target.Redacted())
	server := &http.Server{Handler: cache, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	return server.Serve(listener)
}
