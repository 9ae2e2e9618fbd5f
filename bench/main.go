// Command bench times Semel beside its peers, in one run and at equal durability.
package main

import (
	"context"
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
	only     = flag.String("run", "", "run only the settings that match this `regexp`")
	who      = flag.String("who", "", "run only the contenders that match this `regexp`")
	rounds   = flag.Int("rounds", 5, "rounds for each contender; the median counts")
	duration = flag.Duration("time", 2*time.Second, "length of a round")
	folder   = flag.String("dir", "", "folder for the databases, on the disk to be measured (default: the temporary folder)")
	profile  = flag.String("cpuprofile", "", "write a CPU profile of this process to this `file`")
	serve    = flag.String("serve", "", "run as the server of this `contender`, on the database given as the argument")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	if *serve != "" {
		return runServer(ctx, *serve, flag.Arg(0))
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
	fmt.Printf("%s %s/%s, %d cores; medians of %d rounds of %v\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), *rounds, *duration)
	for _, s := range settings {
		if wanted.MatchString(s.name) {
			if err := s.run(ctx, contenders); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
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
