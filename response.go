package payonce

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"time"

	"github.com/payonce/payonce/internal/body"
	"github.com/payonce/payonce/internal/op"
)

// Response describes a success. Every result embeds it.
type Response struct {
	// Key is the operation's key, or empty for a call that takes none.
	Key string
	// RecordID names the operation in the KeyStore, if there is one.
	RecordID string

	// Replayed is true when this is known to be an earlier answer, from the
	// provider or the KeyStore. On Leeri, false does not rule that out. A replay
	// may be the first answer you see, so do your bookkeeping either way.
	Replayed bool
	// IDOnly is true when the KeyStore knows that the operation ran but does not
	// have its answer, after Prune or Resolve. Of the result's own fields only
	// ID, and a pruned check's Status, are then set, and Raw is empty.
	IDOnly bool

	// RequestID is the provider's ID for the request that ran, if it gave one.
	RequestID  string
	StatusCode int
	// Attempts counts this call's tries. It is 0 if the KeyStore had the answer.
	Attempts int
	// FirstSend is the earliest that the operation can have been sent. It is zero
	// without a KeyStore.
	FirstSend time.Time
	// Header is not stored, so it is nil in an answer from the KeyStore.
	Header http.Header
	// Raw is the answer's body, for fields that the result lacks. A webhook's
	// secret is removed from it.
	Raw []byte

	resourceID  string
	checkStatus string  // of a pruned check
	batchSize   int     // how many items a batch sent
	secret      *string // a pointer to a string, which fmt never follows
}

func storedResponse(r op.Record) Response {
	return Response{
		Key:         r.Key,
		RecordID:    r.ID,
		Replayed:    true,
		IDOnly:      r.IDOnly(),
		RequestID:   r.RequestID,
		StatusCode:  r.Status,
		FirstSend:   r.FirstSend,
		Raw:         r.Answer,
		resourceID:  r.ResourceID,
		checkStatus: r.CheckStatus,
		batchSize:   r.Items(),
	}
}

// Decode reads the answer into v: a pointer to a result such as [Withdrawal],
// which is filled as by its typed method, or anything that [json.Unmarshal]
// takes.
func (r *Response) Decode(v any) error {
	if r == nil {
		return errors.New("payonce: there is no answer to decode: the operation is not known to have succeeded")
	}
	into, ok := v.(result)
	if !ok || !isOwnResult(v) {
		if err := json.Unmarshal(r.Raw, v); err != nil {
			return fmt.Errorf("payonce: decoding the answer: %w", err)
		}
		return nil
	}
	answer := *r // into may be the result that embeds r
	reflect.ValueOf(into).Elem().SetZero()
	if _, plain := into.(*Response); !plain {
		body.Unmarshal(answer.Raw, into) // an empty body leaves the fields empty
	}
	answer.attachTo(into)
	return nil
}

// isOwnResult tells the SDK's results from a merchant's structs that embed one.
func isOwnResult(v any) bool {
	target := reflect.ValueOf(v)
	return target.Kind() == reflect.Pointer && !target.IsNil() &&
		target.Type().Elem().PkgPath() == reflect.TypeFor[Response]().PkgPath()
}

// result is a Response, or a struct that embeds one.
type result interface {
	response() *Response
	// id points at the result's ID field, or is nil if it has none.
	id() *string
	// complete sets the fields that follow from the Response and not from the body.
	complete()
}

func (r *Response) response() *Response { return r }
func (r *Response) id() *string         { return nil }
func (r *Response) complete()           {}

// attachTo completes a result whose own fields are already decoded.
func (r *Response) attachTo(into result) {
	*into.response() = *r
	if id := into.id(); id != nil && r.resourceID != "" {
		*id = r.resourceID
	}
	into.complete()
}

type resultOf[T any] interface {
	*T
	result
}

// invoke makes a call whose result is a T.
func invoke[T any, R resultOf[T]](ctx context.Context, client *Client, d *draft, opts []CallOption) (*T, error) {
	d.decode = decodeNew[T, R]
	end := client.run(ctx, d, opts)
	if end.err != nil {
		return nil, end.err
	}
	into, decoded := end.result.(R)
	if !decoded {
		into = new(T)
		body.Unmarshal(end.response.Raw, into)
	}
	end.response.attachTo(into)
	return into, nil
}

// decodeNew lets an attempt find an answer's ID and make its result in one reading.
func decodeNew[T any, R resultOf[T]](data []byte) (result any, id string, ok bool) {
	into := R(new(T))
	ok = body.Unmarshal(data, into)
	if field := into.id(); field != nil {
		id = *field
	}
	return into, id, ok
}
