package service

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/godbus/dbus/v5"

	"headroom/internal/health"
	"headroom/internal/human"
)

// BusPath is where the system bus listens, under the host's root.
const BusPath = "run/dbus/system_bus_socket"

var unitTypes = []string{".service", ".socket", ".target", ".mount", ".automount", ".swap", ".timer", ".path", ".slice", ".scope", ".device"}

// ParseUnit completes a unit's name as systemctl does.
func ParseUnit(name string) (string, error) {
	const longest, letters = 255, `abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:_.@-\`
	if !slices.Contains(unitTypes, path.Ext(name)) {
		name += ".service"
	}
	switch stem := strings.TrimSuffix(name, path.Ext(name)); {
	case stem == "" || len(name) > longest || strings.Trim(name, letters) != "":
		return "", errors.New("is not the name of a unit")
	case strings.HasSuffix(stem, "@"):
		return "", errors.New("is a template, not one of its instances")
	}
	return name, nil
}

// unitState is a row of systemd's ListUnitsByNames, which any user may call.
type unitState struct {
	Name, Description, Load, Active, Sub, Following string
	Path                                            dbus.ObjectPath
	Job                                             uint32
	JobType                                         string
	JobPath                                         dbus.ObjectPath
}

func (c Config) askSystemd(ctx context.Context, b *bus) health.Check {
	u, err := b.unit(ctx, c.Bus, c.Unit)
	state := human.Clip(human.Text(fmt.Sprintf("%s is %s (%s)", c.Unit, u.Active, u.Sub)), 400)
	switch {
	case err != nil && ctx.Err() != nil:
		return health.Check{State: health.Unknown, Message: "systemd does not answer within " + human.Duration(c.Timeout) + "; see whether systemctl does"}
	case err != nil:
		return health.Check{State: health.Unknown, Message: "cannot ask systemd: " + human.Clip(human.Text(err.Error()), 200) +
			"; install and start dbus, or check the service by its url"}
	case u.Active == "active" && u.Sub == "exited":
		return health.Check{State: health.OK, Message: state + ", so it has no process to lose; if it starts another unit, name that one"}
	case u.Active == "active", u.Active == "reloading", u.Active == "refreshing":
		return health.Check{State: health.OK, Message: state}
	case u.Load == "not-found":
		return health.Check{State: health.Unhealthy, Message: "systemd has no " + c.Unit + `; find its name with "systemctl list-units"`}
	}
	return health.Check{State: health.Unhealthy, Message: fmt.Sprintf(`%s, not active; see "systemctl status %s"`, state, c.Unit)}
}

// bus is one connection to the system bus, made when first needed and dropped at any fault.
type bus struct {
	mu   sync.Mutex
	path string
	conn *dbus.Conn
}

func (b *bus) unit(ctx context.Context, path, name string) (unitState, error) {
	conn, err := b.connect(ctx, path)
	if err != nil {
		return unitState{}, err
	}
	var units []unitState
	err = conn.Object("org.freedesktop.systemd1", "/org/freedesktop/systemd1").
		CallWithContext(ctx, "org.freedesktop.systemd1.Manager.ListUnitsByNames", dbus.FlagNoAutoStart, []string{name}).Store(&units)
	switch {
	case err != nil && !errors.Is(err, context.Canceled): // a cancelled call is no fault of the bus
		b.hangUp(conn)
	case err == nil && len(units) == 0:
		return unitState{Load: "not-found"}, nil
	case err == nil:
		return units[0], nil
	}
	return unitState{}, err
}

// connect holds the lock only while ctx lasts, and so makes no caller wait
// for more than the longest timeout.
func (b *bus) connect(ctx context.Context, path string) (*dbus.Conn, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.conn != nil && b.conn.Connected() && b.path == path {
		return b.conn, nil
	}
	b.close()
	socket, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	if b.conn, err = dbus.NewConn(socket); err == nil {
		err = b.conn.Auth(nil)
	}
	if err == nil {
		err = b.conn.Hello()
	}
	if b.path = path; err != nil {
		b.close()
	}
	return b.conn, err
}

// hangUp closes the connection if it is conn.
func (b *bus) hangUp(conn *dbus.Conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if conn == b.conn {
		b.close()
	}
}

func (b *bus) close() {
	if b.conn != nil {
		b.conn.Close()
		b.conn = nil
	}
}
