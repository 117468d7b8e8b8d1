package main

import (
	"regexp"
	"strings"
)

// passwords matches a password in a URL, in a MySQL DSN and in an option.
var passwords = regexp.MustCompile(`(?i)(://[^\s:/@]*:)\S*(@)|([^\s:/@]:)\S*(@(?:tcp|unix)\()|(password=)[^\s&"]+`)

// printError prints err without secrets. The errors that this program words hold
// none, but a library's may quote an argument that was given in the wrong place.
func (a *app) printError(err error) {
	text := passwords.ReplaceAllString(err.Error(), "$1$3$5[redacted]$2$4")
	for _, name := range []string{"AESES_API_KEY", "LEERI_API_KEY"} {
		if key := a.env(name); key != "" {
			text = strings.ReplaceAll(text, key, "[redacted]")
		}
	}
	text = strings.ReplaceAll(strings.TrimSpace(text), "\t", "  ")
	prefix := "payonce: "
	for line := range strings.SplitSeq(text, "\n") {
		a.notef("%s%s\n", prefix, strings.TrimPrefix(line, "payonce: "))
		prefix = "  "
	}
}
