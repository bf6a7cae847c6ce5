// Package pgcache watches PostgreSQL's shared_buffers, records which blocks it
// holds, and loads them again after a restart. It also measures the page cache
// beneath. It reports figures and passes no verdict, and knows of the host's
// memory only what [Config.Room] tells it.
//
// A superuser prepares each database once, with [Cluster.Setup]. From then on a
// role that can read no table does the rest: [Cluster] for single operations,
// or a [Keeper], which follows a server and rewarms it. Versions 13 to 18 are
// supported, as primaries or standbys.
package pgcache
