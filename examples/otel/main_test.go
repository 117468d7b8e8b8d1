package main

import (
	"io"
	"net/http"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/examples/internal/testproc"
)

func TestMain(m *testing.M) { testproc.Main(m, main) }

func TestPrometheusSeesTheCallsAndTheBacklog(t *testing.T) {
	p := testproc.Start(t, "-listen", "127.0.0.1:0")

	require.EventuallyWithT(t, func(t *assert.CollectT) {
		url := regexp.MustCompile(`http://\S+/metrics`).FindString(p.Output())
		require.NotEmpty(t, url)
		resp, err := http.Get(url)
		require.NoError(t, err)
		defer func() { _ = resp.Body.Close() }()
		page, err := io.ReadAll(resp.Body)
		require.NoError(t, err)

		for _, series := range []string{
			`payonce_backlog_size\{.*payonce_state="parked".*\} 1`,
			`payonce_backlog_age_seconds\{.*payonce_state="parked".*\} \d+\.\d+`,
			`payonce_backlog_up\{.*\} 1`,
			`payonce_restored\{.*\} 0`,
			`payonce_call_duration_seconds_count\{.*payonce_outcome="needs_review".*\} 1`,
			`payonce_retries_total\{.*\} \d+`,
			`http_client_request_duration_seconds_count\{.*error_type="500".*\} \d+`,
		} {
			assert.Regexp(t, "(?m)^"+series+"$", string(page))
		}
	}, time.Minute, 100*time.Millisecond)
}
