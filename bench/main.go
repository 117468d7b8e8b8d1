// Command bench measures payonce beside its peers and prints Markdown tables.
// docs/performance.md gives the method.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// section is a part of the report that can be run alone.
type section struct {
	name, group string
	run         func(*testing.T, *report)
}

var sections = []section{
	{"call", "targets", benchCall},
	{"tls", "targets", benchTLS},
	{"lost", "targets", benchLost},
	{"outage", "targets", benchOutage},
	{"sqlite", "targets", benchSQLite},
	{"postgres", "targets", benchPostgres},
	{"mysql", "targets", benchMySQL},
	{"features", "wide", benchFeatures},
	{"sizes", "wide", benchSizes},
	{"crowd", "wide", benchCrowd},
	{"simulator", "wide", benchSimulator},
	{"records", "wide", benchRecords},
	{"soak", "wide", benchSoak},
}

var (
	flags      = flag.NewFlagSet("bench", flag.ExitOnError)
	only       = flags.String("only", "targets,wide", "comma-separated `names` to run, of: "+strings.Join(sectionNames(), ", "))
	quick      = flags.Bool("quick", false, "use small sizes and few rounds, for rough figures")
	chartFile  = flags.String("chart", "", "draw the outage section's chart to this .png or .svg `file`")
	cpuProfile = flags.String("cpuprofile", "", "write a CPU profile to this `file`, tagged by section and work")
)

func main() {
	log.SetFlags(0)
	_ = flags.Parse(os.Args[1:]) // exits on an error
	if flags.NArg() > 0 {
		log.Fatalf("unexpected argument %q: choose sections with -only", flags.Arg(0))
	}
	names := strings.Split(strings.ReplaceAll(*only, " ", ""), ",")
	for _, name := range names {
		if !slices.Contains(sectionNames(), name) {
			log.Fatalf("unknown section %q: choose from %s", name, strings.Join(sectionNames(), ", "))
		}
	}
	chosen := slices.DeleteFunc(slices.Clone(sections), func(s section) bool {
		return !slices.Contains(names, s.name) && !slices.Contains(names, s.group)
	})
	if *chartFile != "" && !slices.ContainsFunc(chosen, func(s section) bool { return s.name == "outage" }) {
		log.Fatal("-chart needs the outage section")
	}

	// Virtual time needs a *testing.T, so the report runs as a test. Only the
	// tables go to standard output.
	tables := os.Stdout
	os.Stdout, os.Args = os.Stderr, os.Args[:1]
	testing.Main(nil, []testing.InternalTest{{Name: "bench", F: func(t *testing.T) { runSections(t, chosen, tables) }}}, nil, nil)
}

func runSections(t *testing.T, chosen []section, out io.Writer) {
	if *cpuProfile != "" {
		file, err := os.Create(*cpuProfile)
		require.NoError(t, err)
		require.NoError(t, pprof.StartCPUProfile(file))
		defer func() {
			pprof.StopCPUProfile()
			require.NoError(t, file.Close())
		}()
	}
	var r report
	for _, s := range chosen {
		start := time.Now()
		t.Run(s.name, func(t *testing.T) {
			defer func() {
				if t.Skipped() || t.Failed() {
					r.unfinished = append(r.unfinished, s.name)
				}
			}()
			tag(t, "")
			s.run(t, &r)
		})
		log.Printf("%s: %s", s.name, time.Since(start).Round(time.Second/10))
	}
	_, err := fmt.Fprint(out, r.String())
	require.NoError(t, err)
}

func sectionNames() (names []string) {
	for _, s := range sections {
		if !slices.Contains(names, s.group) {
			names = append(names, s.group)
		}
		names = append(names, s.name)
	}
	return names
}

// sized chooses between a full run's value and a quick one's.
func sized[T any](full, small T) T {
	if *quick {
		return small
	}
	return full
}
