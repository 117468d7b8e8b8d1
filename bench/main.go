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
	name string
	run  func(*testing.T, *report)
}

var sections = []section{
	{"call", benchCall},
	{"sockets", benchSockets},
	{"sqlite", benchSQLite},
	{"postgres", benchPostgres},
	{"mysql", benchMySQL},
	{"mishaps", benchMishaps},
	{"engines", benchEngines},
	{"limit", benchLimit},
	{"lost", benchLost},
	{"outage", benchOutage},
	{"waiting", benchWaiting},
	{"recover", benchRecover},
	{"records", benchRecords},
	{"payout", benchPayout},
	{"file", benchFile},
}

var (
	flags      = flag.NewFlagSet("bench", flag.ExitOnError)
	only       = flags.String("only", strings.Join(sectionNames(), ","), "the `sections` to run")
	quick      = flags.Bool("quick", false, "use small sizes and few rounds, for rough figures")
	poolSize   = flags.Int("pool", 64, "the `number` of connections to a database server that each contender gets")
	chartDir   = flags.String("charts", "", "draw the charts into this `directory`")
	cpuProfile = flags.String("cpuprofile", "", "write a CPU profile to this `file`, tagged by section and work")
)

func main() {
	log.SetFlags(0)
	runIfMerchant()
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
	chosen := slices.DeleteFunc(slices.Clone(sections), func(s section) bool { return !slices.Contains(names, s.name) })
	if *poolSize < 2 {
		log.Fatal("-pool must be at least 2")
	}
	if *chartDir != "" {
		if err := os.MkdirAll(*chartDir, 0o755); err != nil {
			log.Fatal(err)
		}
	}

	asTest(func(t *testing.T, out io.Writer) { runSections(t, chosen, out) })
}

// asTest runs f and exits. Virtual time needs a *testing.T, so the command runs
// as a test. Only what f writes to out goes to standard output.
func asTest(f func(t *testing.T, out io.Writer)) {
	out := os.Stdout
	os.Stdout, os.Args = os.Stderr, os.Args[:1]
	testing.Main(nil, []testing.InternalTest{{Name: "bench", F: func(t *testing.T) { f(t, out) }}}, nil, nil)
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
		require.NoError(t, errOf(fmt.Fprint(out, r.takeTables())))
	}
	require.NoError(t, errOf(fmt.Fprint(out, r.summary())))
}

func sectionNames() (names []string) {
	for _, s := range sections {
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

func errOf[T any](_ T, err error) error { return err }
