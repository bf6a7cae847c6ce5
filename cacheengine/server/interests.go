package server

import (
	"bytes"
	"hash/maphash"
	"iter"
)

// An interest is a client's watch on a key, or its subscription to a channel.
type interest struct {
	client *session
	topic  topic
	name   name

	// How a watched key stood when the watch began.
	existed bool
	swaps   uint32

	older *interest // the client's previous one of this sort
	next  *interest // in the table's bucket, or among the unused
}

// interestCost covers an interest, and the room that the collector keeps for it.
const interestCost = 96

// topic is nearly always enough to tell names apart.
type topic struct {
	hash  uint32
	space uint8 // a database, or channelSpace
}

const channelSpace = 255

// interests finds the clients that have an interest in a name. Charges keep it to a
// few thousand, so its buckets are fixed, and it reuses what it has allocated.
type interests struct {
	seed    maphash.Seed
	buckets [512]*interest
	unused  *interest

	watches, channels int
}

func (t *interests) topic(space int, name []byte) topic {
	return topic{uint32(maphash.Bytes(t.seed, name)), uint8(space)}
}

func (t *interests) bucket(of topic) **interest { return &t.buckets[of.hash%uint32(len(t.buckets))] }

// interested yields every interest in a name.
func (s *Server) interested(space int, name []byte) iter.Seq[*interest] {
	return func(yield func(*interest) bool) {
		topic := s.interests.topic(space, name)
		for in := *s.interests.bucket(topic); in != nil; in = in.next {
			if in.topic == topic && bytes.Equal(s.names.bytes(in.name), name) && !yield(in) {
				return
			}
		}
	}
}

// addInterest puts one at the front of a list of the client's, if it can pay for it.
func (c *session) addInterest(list **interest, space int, name []byte) bool {
	if !c.conn.Charge(interestCost + costOf(name)) {
		return false
	}
	t := &c.server.interests
	in := t.unused
	if in == nil {
		in = new(interest)
	}
	t.unused = in.next
	topic := t.topic(space, name)
	bucket := t.bucket(topic)
	*in = interest{client: c, topic: topic, name: c.server.names.add(name), older: *list, next: *bucket}
	*list, *bucket = in, in
	return true
}

// dropInterest removes the one that a link in the client's list points to.
func (c *session) dropInterest(link **interest) {
	t, in := &c.server.interests, *link
	*link = in.older
	at := t.bucket(in.topic)
	for *at != in {
		at = &(*at).next
	}
	*at = in.next
	c.conn.Charge(-interestCost - costOf(c.server.names.bytes(in.name)))
	c.server.names.remove(in.name)
	*in, t.unused = interest{next: t.unused}, in
}
