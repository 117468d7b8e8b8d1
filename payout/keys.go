package payout

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"

	"github.com/payonce/payonce"
)

// The names made here are a stored format. If one changed, every order would be
// new, and would be paid again.

const prefix = "payout:"

func groupName(id string) string { return prefix + id }

// OrderID returns the ID of the order that a group stands for, and whether it
// stands for one. It takes the Group.Name of a [payonce.Operation] or a
// [payonce.Recovered], or the Name of a [payonce.Status].
func OrderID(groupName string) (id string, ok bool) {
	if id, ok = strings.CutPrefix(groupName, prefix); !ok {
		return "", false
	}
	if clean, err := CleanID(id); err != nil || clean != id {
		return "", false
	}
	return id, true
}

// key names an order's nth check or withdrawal, counting from 1. Escaping leaves
// no ':' or '#' in the ID, so no two orders share a key.
func key(id string, kind payonce.Kind, n int) string {
	name := url.QueryEscape(id)
	if len(name) > maxIDLength {
		name = fmt.Sprintf("#%x", sha256.Sum256([]byte(id)))
	}
	return fmt.Sprintf("%s%s:%s:%d", prefix, name, kind, n)
}
