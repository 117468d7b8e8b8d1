package body

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHash(t *testing.T) {
	same := `{"a":"x","b":[1,true,null]}`
	assert.Equal(t, Hash([]byte(same)), Hash([]byte(" {\"b\": [1, true, null],\r\n\"\\u0061\": \"x\"}\n")))

	seen := map[string]string{}
	for _, body := range []string{
		same, same + "x", same + "{}", ``, `{}`, `[]`, `[[]]`, `null`, `0`, `"0"`, `[1,2]`, `[2,1]`, `[12]`, `["a","b"]`, `["as1:b"]`,
		`1.0`, `1`, `9007199254740992`, `9007199254740993`, `"\ud800"`, `"\ud801"`, "\"\xff\"", "\"\xfe\"",
	} {
		hash := Hash([]byte(body))
		assert.NotContains(t, seen, hash, "%q hashes like %q", body, seen[hash])
		seen[hash] = body
	}
}
