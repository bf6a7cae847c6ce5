package eventloop

import "time"

// Memory is what all of a loop's clients share, the loop's own buffers included.
const Memory = 4 << 20

// MaxConns is the most connections that a loop serves at once.
const MaxConns = 1024

// MaxCharges is the most that all clients may hold through Conn.Charge. Charges
// cannot be shed the way buffers are, so they get a small share.
const MaxCharges = 256 << 10

// BatchSize is how many bytes of replies a session should write in one turn
// before it lets them be sent.
const BatchSize = writeSize - 8<<10

const (
	// Every connection reads into, and replies from, the same two buffers.
	// Only what is left over at the end of its turn is copied to the pool.
	readSize  = 32 << 10
	writeSize = 64 << 10
	poolSize  = Memory - readSize - writeSize - 32<<10 - runtimeSize // 32 KiB for events and tables

	// runtimeSize is what serving was measured to add to a process, however few
	// the clients: code that is paged in, a second processor, and the estimator.
	runtimeSize = 640 << 10

	// connCost covers a Conn and its session, which take about 500 bytes, and
	// the room that the collector keeps on their account.
	connCost = 896

	maxChargeEach = MaxCharges / 2

	// bufferSize is what is left for buffers when every place is taken.
	bufferSize = poolSize - MaxConns*connCost - MaxCharges

	// loan is what buffers may take besides, while few places are.
	loan = 1 << 20

	// While more than roomyAbove is unused, a client that is not reading is
	// still served, up to maxBacklog of replies, and then still read from.
	// Many libraries write a whole pipeline before they read any of it.
	roomyAbove = 640 << 10
	maxBacklog = 1 << 20

	// A connection that holds more than largeHolder leaves reserveSize
	// unused. With less than that unused, the loop is tight.
	largeHolder = 2 * writeSize
	reserveSize = 256 << 10

	maxTogether = 16 // connections read before any is served

	maxSlack = 128 << 10 // the most a buffer grows beyond its need

	// sendBuffer, which the kernel doubles, bounds what a slow reader parks
	// in kernel memory. TCP would otherwise grow it to megabytes.
	sendBuffer = writeSize

	// spareDescriptors are left to the rest of the process.
	spareDescriptors = 128

	// minProgress is the least transfer that shows a client to be alive. A
	// trickle of single bytes must not keep hold of a large buffer.
	minProgress = 4 << 10

	idleSweep = time.Second
	busySweep = 50 * time.Millisecond
)

// timeouts are variable only so that tests need not wait for them.
type timeouts struct {
	stalled time.Duration // without progress, before a holder may be closed for a waiter's sake
	waiting time.Duration // for memory, before the request is refused
	unread  time.Duration // with replies that go unread, before the client is closed
}

var defaultTimeouts = timeouts{stalled: 500 * time.Millisecond, waiting: 2 * time.Second, unread: 30 * time.Second}
