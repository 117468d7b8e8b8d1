package payoncetest

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestExpiredKeysAreFreedWithoutBeingAskedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys := &NewSimulator().keys
		for hour := range 100 {
			scope := keyScope{key: strconv.Itoa(hour)}
			keys.claim(scope, &request{})
			keys.claim(scope, &request{}) // a takeover leaves nothing behind
			time.Sleep(time.Hour)
		}
		assert.Nil(t, keys.get(keyScope{key: "unrelated"}))
		assert.Len(t, keys.byScope, 23)
		assert.Equal(t, 23, keys.byAge.Len())
	})
}
