package console

import "testing"

func SetScanLimit(t *testing.T, limit int) {
	usual := scanLimit
	scanLimit = limit
	t.Cleanup(func() { scanLimit = usual })
}
