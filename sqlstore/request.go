package sqlstore

import (
	"container/list"
	"context"

	"github.com/payonce/payonce"
)

// kind says which KeyStore method a job serves.
type kind int

const (
	kindInsert kind = iota
	kindSwap
	kindGet
	kindList
)

// job is what a caller asks for.
type job struct {
	kind   kind
	record payonce.Record // of a Get, only the ID
	page   *payonce.Query // of a List
}

func (j job) firstLine() line {
	return [...]line{kindInsert: lineInserts, kindSwap: lineSwaps, kindGet: lineGets, kindList: lineAlone}[j.kind]
}

// canWin reports whether a write would succeed against the stored record.
func (j job) canWin(stored payonce.Record, exists bool) bool {
	if j.kind == kindInsert {
		return !exists
	}
	return exists && stored.Version == j.record.Version-1
}

// outcome says how one run of a job ended.
type outcome int

const (
	undecided outcome = iota // not written, and the statement did not say why
	won                      // written and committed
	lost                     // not written: the ID is taken, or the version is not the next
	answered                 // a read has its records
	failed                   // there is an error; a write may have committed all the same

	// After these nothing was written, and the caller queues the job again.
	runAgain  // it had to make way for another write to its ID
	runAlone  // its batch was refused, perhaps through its fault
	rowLocked // another transaction has its row
)

type result struct {
	outcome outcome
	found   []payonce.Record
	err     error
}

// request is one passage of a job through a queue.
type request struct {
	job
	ctx context.Context

	// Only the batch's goroutine touches these until done is closed.
	result
	rivals []*request // writes of the same ID and version, for which this one stands
	done   chan struct{}

	// The queue's mutex guards these.
	place *list.Element // while it waits in line
	batch *batch        // once it has left the line
}

// finish gives the caller its result. The request must not be touched again.
func (r *request) finish(res result) {
	r.result = res
	if r.done != nil { // nil if the caller runs the request itself
		close(r.done)
	}
}

func recordIDs(batch []*request) []string {
	ids := make([]string, len(batch))
	for i, r := range batch {
		ids[i] = r.record.ID
	}
	return ids
}
