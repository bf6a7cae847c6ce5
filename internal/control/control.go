// Package control carries commands to the running agent over a Unix socket
// that only its own user and root may use. It knows nothing of what they do.
//
// A call is one JSON request, any number of progress notes, and one result.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

const socketName = "control.sock"

// largestRequest is far above any command's arguments.
const largestRequest = 64 << 10

// ErrNotRunning reports that no agent listens in the directory.
var ErrNotRunning = errors.New("the agent is not running")

type request struct {
	Command string          `json:"command"`
	Args    json.RawMessage `json:"args,omitempty"`
}

type reply struct {
	Progress json.RawMessage `json:"progress,omitempty"`
	Result   json.RawMessage `json:"result,omitempty"`
	Error    string          `json:"error,omitempty"`
}

// Caller runs a command, in the daemon or in this process. It decodes the
// outcome into result, and gives each progress note to progress; either may be nil.
type Caller interface {
	Call(ctx context.Context, command string, args, result any, progress func(json.RawMessage)) error
}

// Client calls the agent whose runtime directory is Dir.
type Client struct{ Dir string }

// Call implements Caller.
func (c Client) Call(ctx context.Context, command string, args, result any, progress func(json.RawMessage)) error {
	var conn net.Conn
	err := withSocket(c.Dir, func(address string) (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", address)
		return err
	})
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.ECONNREFUSED):
		return ErrNotRunning
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w on %s; run this with sudo", fs.ErrPermission, filepath.Join(c.Dir, socketName))
	case err != nil:
		return err
	}
	return call(ctx, conn, command, args, result, progress)
}

func call(ctx context.Context, conn net.Conn, command string, args, result any, progress func(json.RawMessage)) error {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	encoded, err := json.Marshal(args)
	if err == nil {
		err = json.NewEncoder(conn).Encode(request{command, encoded})
	}
	for replies := json.NewDecoder(conn); err == nil; {
		var r reply
		switch err = replies.Decode(&r); {
		case r.Error != "":
			return errors.New(r.Error)
		case r.Result != nil && result == nil:
			return nil
		case r.Result != nil:
			return json.Unmarshal(r.Result, result)
		case r.Progress != nil && progress != nil:
			progress(r.Progress)
		}
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	} else if errors.Is(err, io.EOF) {
		err = errors.New("it stopped")
	}
	return fmt.Errorf("the agent did not answer: %w", err)
}

// withSocket gives use an address for dir's socket that fits the kernel's 108
// bytes, however long dir is.
func withSocket(dir string, use func(address string) error) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer d.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", d.Fd(), socketName))
}
