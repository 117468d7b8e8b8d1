package faults_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/sqlstore"
)

// openSmall opens a SQLite database that cannot grow past 128 KiB.
func openSmall(t *testing.T, d *testdb.Database) *sql.DB {
	return d.Open(t, "_pragma=max_page_count(32)")
}

func TestFullDatabase(t *testing.T) {
	d := testdb.New(t, sqlstore.SQLite)
	s := newShop(t, d, openSmall(t, d))
	var keys []string
	for {
		require.Less(t, len(keys), 1000, "the database never filled up")
		key := fmt.Sprint("order-", len(keys))
		keys = append(keys, key)
		if _, err := s.pay(key); err != nil {
			requireStoreError(t, err, "full")
			break
		}
	}
	assert.Equal(t, len(keys)-1, s.sim.Requests(), "the last order has no record, so must not be sent")
	assert.Zero(t, s.paysOnce(keys[0]).Attempts, "a full database still answers a repeat")

	s.use(d.Store(t))
	for _, key := range keys {
		s.paysOnce(key)
	}
}

// padAnswers makes each of Aeses's answers exactly size bytes long.
func (s *shop) padAnswers(size int) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		answer := httptest.NewRecorder()
		s.sim.ServeHTTP(answer, req)
		w.WriteHeader(answer.Code)
		_, _ = w.Write(padded(answer.Body.Bytes(), size))
	}))
	s.t.Cleanup(server.Close)
	s.config.Aeses.BaseURL = server.URL
	s.use(s.config.KeyStore)
}

// padded adds a field to a JSON object, to bring it to size bytes.
func padded(object []byte, size int) []byte {
	start := string(bytes.TrimSuffix(bytes.TrimSpace(object), []byte("}"))) + `,"memo":"`
	return []byte(start + strings.Repeat("x", size-len(start)-len(`"}`)) + `"}`)
}

func TestAnswerThatTheDatabaseCannotHold(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		d.Store(t)
		db := d.DB
		if d.Dialect == sqlstore.SQLite {
			db = openSmall(t, d)
		} else {
			_, err := db.Exec(`ALTER TABLE payonce_operations ADD CONSTRAINT small CHECK (length(data) < 131072)`)
			require.NoError(t, err)
		}
		s := newShop(t, d, db)
		s.padAnswers(2 << 20)

		assert.Equal(t, 2<<20, len(s.paysOnce("order").Raw))
		assert.ErrorContains(t, s.storeErr, "KeyStore")
		assert.True(t, s.paysOnce("order").IDOnly)
		assert.Equal(t, 1, s.sim.Requests())
	})
}

// Whether this fits depends on the server: MariaDB by default takes less.
func TestAnswerAtTheSizeLimit(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		s := newShop(t, d, d.DB)
		s.padAnswers(maxBody)
		first := s.paysOnce("order")
		refusal := s.storeErr

		repeat := s.paysOnce("order")
		assert.Equal(t, 1, s.sim.Requests())
		if refusal != nil {
			requireTooLargeForMySQL(t, d, refusal)
			assert.True(t, repeat.IDOnly)
		} else {
			assert.True(t, bytes.Equal(first.Raw, repeat.Raw), "the stored answer differs")
		}
	})
}
