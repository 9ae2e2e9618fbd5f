// Command bench times Semel beside its peers, in one run and at equal durability.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
	"time"
)

var (
	surveying = flag.Bool("survey", false, "run the survey in place of the headline rows and the trials")
	only      = flag.String("run", "", "run only the settings that match this `regexp`")
	who       = flag.String("who", "", "run only the contenders that match this `regexp`")
	rounds    = flag.Int("rounds", 0, "rounds for each contender; the median counts (default 5, and 3 in the survey)")
	duration  = flag.Duration("time", 0, "length of a round (default 2s, and 200ms in the survey)")
	shrink    = flag.Int("shrink", 1, "divide the old receipts of each setting by this `number`, to try it out")
	folder    = flag.String("dir", "", "folder for the databases, on the disk to be measured (default: the temporary folder)")
	chart     = flag.String("chart", "", "write the headline rows as an SVG chart to this `file`")
	profile   = flag.String("cpuprofile", "", "write a CPU profile of this process to this `file`")
	serve     = flag.String("serve", "", "run as the server of this `contender`, on the database and the handler given as arguments")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

// settleFlags checks the flags, and gives them the defaults that depend on -survey.
func settleFlags() error {
	if *surveying {
		*rounds, *duration = cmp.Or(*rounds, 3), cmp.Or(*duration, 200*time.Millisecond)
	}
	*rounds, *duration = cmp.Or(*rounds, 5), cmp.Or(*duration, 2*time.Second)
	switch {
	case *rounds < 0 || *duration < 0 || *shrink < 1:
		return errors.New("-rounds, -time and -shrink must be above zero")
	case *surveying && *chart != "":
		return errors.New("-chart draws the headline rows, which -survey leaves out")
	}
	return nil
}

func run(ctx context.Context) error {
	if *serve != "" {
		return runServer(ctx, *serve, flag.Arg(0), flag.Arg(1))
	}
	if err := settleFlags(); err != nil {
		return err
	}
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	contenders, err := regexp.Compile(*who)
	if err != nil {
		return err
	}
	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	if programs, err = os.MkdirTemp("", "semel-programs"); err != nil {
		return err
	}
	defer os.RemoveAll(programs)
	fmt.Println(conditions())
	if *surveying {
		return runSurvey(ctx, wanted, contenders)
	}
	measured, err := runHeadlines(ctx, wanted, contenders)
	if *chart != "" {
		err = errors.Join(err, writeChart(*chart, measured))
	}
	if err != nil {
		return err
	}
	for _, t := range trials {
		if wanted.MatchString(t.name) {
			if err := t.run(ctx); err != nil {
				return fmt.Errorf("%s: %w", t.name, err)
			}
		}
	}
	return runConsole(ctx, wanted)
}

// conditions says how the figures were made.
func conditions() string {
	text := fmt.Sprintf("%s %s/%s, %d cores; medians of %d rounds of %v", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), *rounds, *duration)
	if *shrink > 1 {
		text += fmt.Sprintf("; only 1/%d of the old receipts", *shrink)
	}
	return text
}
