package main

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/payonce/payonce/console/explain"
)

// age is a flag for a length of time: a Go duration that may start with days.
type age time.Duration

var leadingDays = regexp.MustCompile(`^(\d{1,5})d(.*)$`)

func (a *age) Set(text string) error {
	text = strings.ReplaceAll(text, " ", "")
	if m := leadingDays.FindStringSubmatch(text); m != nil {
		days, _ := strconv.Atoi(m[1])
		text = strconv.Itoa(days*24) + "h" + m[2]
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return errors.New("write an age such as 15m, 12h or 90d")
	}
	*a = age(d)
	return nil
}

func (a *age) String() string {
	if *a == 0 {
		return ""
	}
	return time.Duration(*a).String()
}

func (*age) Type() string { return "age" }

// parseMoment reads a time with its zone, or one such as "15m ago". A time with no
// zone is refused, since the wrong guess could be hours late.
func parseMoment(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	var ago age
	if before, ok := strings.CutSuffix(text, "ago"); ok && ago.Set(before) == nil {
		return now.Add(-time.Duration(ago)), nil
	}
	for _, date := range []string{"2006-01-02T", "2006-01-02 ", "2 Jan 2006, ", "2 Jan 2006 "} {
		for _, clock := range []string{"15:04:05", "15:04"} {
			for _, zone := range []string{"Z07:00", " Z07:00", " UTC", "Z0700", " Z0700"} {
				if t, err := time.Parse(date+clock+zone, strings.ToUpper(text)); err == nil {
					return t, nil
				}
			}
		}
	}
	return time.Time{}, fmt.Errorf(`write a time with its zone, such as %q, or one such as "15m ago"`, explain.Time(now))
}
