// Package openfiles divides up the files and sockets that the process may have open.
package openfiles

// most is the size of a share where open files are no limit.
const most = 4096

// Share is the default number of requests in flight, and of idle connections. Each
// takes a quarter of the limit at most, which leaves half for the application.
func Share() int { return min(max(limit()/4, 1), most) }
