package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/stripe/stripe-go/v85"

	"github.com/payonce/payonce"
)

const errandVariable = "PAYONCE_BENCH_ERRAND"

// errand is the work of one merchant process, which is this program run again.
type errand struct {
	Engine, DSN, URL string
	// Order is paid, and what the caller is told is printed. With none, the
	// process only catches up.
	Order *order
	// Behind sets the process's clock back.
	Behind time.Duration
}

func (e errand) command(t *testing.T) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(t, err)
	encoded, err := json.Marshal(e)
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self)
	cmd.Env = append(os.Environ(), errandVariable+"="+string(encoded))
	return cmd
}

// runIfMerchant does not return in a process that has an errand.
func runIfMerchant() {
	encoded := os.Getenv(errandVariable)
	if encoded == "" {
		return
	}
	asTest(func(t *testing.T, out io.Writer) {
		var e errand
		require.NoError(t, json.Unmarshal([]byte(encoded), &e))
		if e.Behind == 0 {
			e.run(t, out)
			return
		}
		then := time.Now().Add(-e.Behind)
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(then))
			e.run(t, out)
		})
	})
}

func (e errand) run(t *testing.T, out io.Writer) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	i := slices.IndexFunc(compared, func(candidate engine) bool { return candidate.name == e.Engine })
	m := compared[i].open(t, e.DSN, new(wire), link{url: e.URL})
	if e.Order == nil {
		require.NoError(t, m.catchUp(ctx))
		return
	}
	id, err := m.pay(ctx, *e.Order)
	refusal, _ := errors.AsType[*stripe.Error](err)
	told := id
	switch {
	case errors.Is(err, payonce.ErrKeyConflict), refusal != nil && refusal.HTTPStatusCode == http.StatusConflict:
		told = "is refused"
	case errors.Is(err, payonce.ErrNeedsReview):
		told = "is left for review"
	case errors.Is(err, errDuplicateJob):
		told = "is skipped as a duplicate"
	default:
		require.NoError(t, err)
	}
	require.NoError(t, errOf(fmt.Fprint(out, told)))
}
