package payoncetest

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/payonce/payonce/internal/op"
)

// Backdate makes every operation in the store older by d, as if that much time had
// passed since. It is for demos and for tests that cannot use testing/synctest.
// Call it while no call is running. It does not age a [Simulator]'s keys.
func (s *MemoryStore) Backdate(d time.Duration) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, stored := range s.records {
		r, err := scopeOf(id).Decode(id, stored.Version, stored.Data)
		if err == nil {
			shiftTimes(reflect.ValueOf(&r).Elem(), -d)
			stored.Data, err = r.Encode()
		}
		if err != nil {
			return fmt.Errorf("payoncetest: backdating %q: %w", id, err)
		}
		s.records[id] = stored
	}
	return nil
}

// scopeOf reads the account out of a record's ID.
func scopeOf(id string) op.Scope {
	namespace, rest, _ := strings.Cut(id, "/")
	provider := op.Aeses
	if strings.HasPrefix(rest, op.Leeri.Name+"/") {
		provider = op.Leeri
	}
	return op.Scope{Provider: provider, Namespace: namespace + "/", Prefix: namespace + "/" + provider.Name + "/"}
}

// shiftTimes finds the times by reflection, so that it cannot miss a new one.
func shiftTimes(v reflect.Value, d time.Duration) {
	switch t, isTime := reflect.TypeAssert[*time.Time](v.Addr()); {
	case isTime && !t.IsZero():
		*t = t.Add(d)
	case isTime:
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				shiftTimes(v.Field(i), d)
			}
		}
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		for i := range v.Len() {
			shiftTimes(v.Index(i), d)
		}
	}
}
