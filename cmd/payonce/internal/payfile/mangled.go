package payfile

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

const (
	// month is a month's name as spreadsheets shorten it in the larger European languages.
	month = `(jan|january|janv|jän|ene|gen|sty|oca|янв|feb|february|févr?|fev|lut|şub|февр?|mar|march|mars|mär|märz|mrz|mrt|мар|` +
		`apr|april|avr|abr|kwi|nis|апр|may|mai|mag|mei|maj|ма[йя]|jun|june|juni|juin|giu|cze|haz|июн|jul|july|juli|juil|lug|lip|tem|июл|` +
		`aug|august|août|ago|sie|ağu|авг|sept?|september|set|wrz|eyl|сент?|oct|october|okt|ott|out|paź|eki|окт|` +
		`nov|november|lis|kas|нояб?|dec|december|déc|dez|dic|gru|ara|дек)\.?`
	day   = `\d\d?`
	year  = `(\d\d|\d{4})`
	gap   = `([-./ ]|\. )`
	clock = `\d\d?:\d\d(:\d\d)?( ?[ap]m)?`
)

// dateForm leaves out a bare 2027-01-04, which is a common ID and is saved as it is.
var dateForm = regexp.MustCompile(`(?i)^(` + strings.Join([]string{
	day + `/` + day + `/` + year,
	day + `-` + day + `-\d{4}`,
	`\d{4}/` + day + `/` + day,
	day + gap + month + `(` + gap + year + `)?`,
	month + gap + day,
	`(\d+年)?\d+月\d+日`,
	`(\d+[-./]\d+[-./]\d+ )?` + clock,
}, "|") + `)$`)

// codePages are those in which spreadsheets open a file that has no byte order mark.
var codePages = []*charmap.Charmap{charmap.Windows1252, charmap.Windows1250, charmap.Windows1251, charmap.Macintosh}

// recoded reports whether text looks saved in a code page that lacks its letters,
// which leaves question marks, or is UTF-8 that was read in one.
func recoded(text string) bool {
	switch {
	case strings.Contains(text, "?"):
		return true
	case utf8.RuneCountInString(text) == len(text):
		return false
	case strings.HasSuffix(text, "Ã"):
		text += "\u00a0" // the second byte of à, which was trimmed from the cell
	}
	for _, page := range codePages {
		if original, err := page.NewEncoder().String(text); err == nil && utf8.ValidString(original) {
			return true
		}
	}
	return false
}
