package main

import (
	"regexp"
	"strings"
)

// passwords matches a password in a URL, in a MySQL DSN and in an option.
var passwords = regexp.MustCompile(`(?i)(:/+[^\s:/@]*:)\S*(@)|([^\s:/@]:)\S*(@(?:tcp|unix)\()|(password=)[^\s&"]+`)

// strayDatabase matches a connection string of any form that was taken for a command.
var strayDatabase = regexp.MustCompile(`unknown command ".*[@=].*" for`)

var sdkPrefix = regexp.MustCompile(`^(payonce: |payout: )+`)

// forTheTerminal rewords what is meant for a Go programmer.
var forTheTerminal = strings.NewReplacer(
	"\t", "  ",
	"call Store.Migrate first", `check that it is the right one, and run "payonce migrate"`,
	"Ran needs the resource's ID", "--ran needs the provider's ID for it",
	"Note.By and Note.Reason", "--by and --reason",
	"Config.Aeses.BaseURL", "AESES_BASE_URL", "Config.Aeses.APIKey", "AESES_API_KEY",
	"Config.Leeri.BaseURL", "LEERI_BASE_URL", "Config.Leeri.APIKey", "LEERI_API_KEY",
)

// printError prints err without secrets. The errors that this program words hold
// none, but a library's may quote an argument that was given in the wrong place.
func (a *app) printError(err error) {
	text := passwords.ReplaceAllString(err.Error(), "$1$3$5[redacted]$2$4")
	text = strayDatabase.ReplaceAllString(text, `unknown command "[redacted]" for`)
	for _, name := range []string{"AESES_API_KEY", "LEERI_API_KEY"} {
		if key := a.env(name); key != "" {
			text = strings.ReplaceAll(text, key, "[redacted]")
		}
	}
	text = forTheTerminal.Replace(strings.TrimSpace(text))
	prefix := "payonce: "
	for line := range strings.SplitSeq(text, "\n") {
		a.notef("%s%s\n", prefix, sdkPrefix.ReplaceAllString(line, ""))
		prefix = "  "
	}
}
