package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"atelier/engine"
)

// pruning is the flags of prune, and the body of its route.
type pruning struct {
	Threads age  `json:"threads_older_than_seconds,omitzero"`
	Tokens  age  `json:"tokens_older_than_seconds,omitzero"`
	DryRun  bool `json:"dry_run"`
	Shrink  bool `json:"shrink"`
}

func pruneCommand() *cobra.Command {
	var p place
	var what pruning
	cmd := &cobra.Command{
		Use:     "prune",
		Short:   "Delete old threads, or old runs' token events, and give the space back",
		Example: "  atelier prune --threads 90d --tokens 7d --dry-run",
		Args:    folders(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if what.Threads.text == "" && what.Tokens.text == "" {
				return usage("say what to prune and from which age, as in --threads 90d, --tokens 7d or both")
			}
			if err := p.resolve(cmd); err != nil {
				return err
			}
			c := &client{place: &p, as: reading, stdout: cmd.OutOrStdout(), stderr: cmd.ErrOrStderr(), patient: true}
			done, err := c.prune(cmd.Context(), what)
			if err := errors.Join(err, c.close()); err != nil {
				return err
			}
			if p.json {
				return printJSON(c, done)
			}
			_, err = fmt.Fprint(c.stdout, what.report(done))
			return err
		},
	}
	p.register(cmd, reading)
	cmd.Flags().Var(&what.Threads, "threads", "delete the threads that have not changed for this long, as in 90d")
	cmd.Flags().Var(&what.Tokens, "tokens", "delete the token events of the runs that ended this long ago, as in 7d; their replies stay")
	cmd.Flags().BoolVar(&what.DryRun, "dry-run", false, "count what would go, and delete nothing")
	cmd.Flags().BoolVar(&what.Shrink, "shrink", false, "have a server rewrite even a large file, though its runs wait for that")
	return cmd
}

// prune goes through the server that has the database. Without one it works on the file, and loads no project.
func (c *client) prune(ctx context.Context, what pruning) (done engine.Pruned, err error) {
	for deadline := time.Now().Add(serverWait); ; {
		if c.at = c.place.sign(); c.at.URL != "" {
			break
		}
		if err := checkDB(c.place.db); err != nil {
			return done, err
		}
		done, err = engine.PruneFile(ctx, c.place.db, engine.Pruning{ThreadsBefore: what.Threads.ago(), TokensBefore: what.Tokens.ago(), DryRun: what.DryRun})
		if !errors.Is(err, engine.ErrInUse) || time.Now().After(deadline) {
			return done, err
		}
		if err := pause(ctx); err != nil {
			return done, err
		}
	}
	body, _ := json.Marshal(what) // numbers and booleans cannot fail
	reply, err := c.read(ctx, "POST /studio/prune", body)
	if err == nil && json.Unmarshal(reply, &done) != nil {
		err = fmt.Errorf("%s did not answer as Atelier does: check the address", c.at.URL)
	}
	return done, err
}

func (what pruning) report(done engine.Pruned) string {
	deleted, spared := "Deleted", "Spared"
	if what.DryRun {
		deleted, spared = "Would delete", "Would spare"
	}
	var lines []string
	if what.Threads.text != "" {
		lines = append(lines, fmt.Sprintf("%s %s, with %s.", deleted, count(done.Threads, "thread"), count(done.Tasks, "task")))
	}
	if done.Spared > 0 {
		lines = append(lines, fmt.Sprintf("%s %s with a waiting request, unfinished work or an unsent webhook or notice.", spared, count(done.Spared, "old thread")))
	}
	if what.Tokens.text != "" {
		lines = append(lines, fmt.Sprintf("%s %s of %s.", deleted, count(done.TokenEvents, "token event"), count(done.Runs, "run")))
	}
	switch before, after := float64(done.BytesBefore)/1e6, float64(done.BytesAfter)/1e6; {
	case what.DryRun:
		lines = append(lines, fmt.Sprintf("The database takes %.1f MB. Nothing was changed.", before))
	case done.NotShrunk != "":
		lines = append(lines, fmt.Sprintf("The database still takes %.1f MB, since %s.", after, done.NotShrunk))
	default:
		lines = append(lines, fmt.Sprintf("The database took %.1f MB, and now takes %.1f MB.", before, after))
	}
	return strings.Join(lines, "\n") + "\n"
}

// age is a flag such as 90d. It has no m, which one person means as months and another as minutes.
type age struct {
	text   string
	length time.Duration
}

var (
	ageForm  = regexp.MustCompile(`^(\d+)(s|min|h|d|w)$`)
	ageUnits = map[string]time.Duration{"s": time.Second, "min": time.Minute, "h": time.Hour, "d": 24 * time.Hour, "w": 7 * 24 * time.Hour}
)

func (a *age) Set(text string) error {
	const century = 100 * 365 * 24 * time.Hour
	parts := ageForm.FindStringSubmatch(text)
	if parts == nil {
		return errors.New("write a whole number with s, min, h, d or w, as in 30d")
	}
	number, err := strconv.ParseInt(parts[1], 10, 64)
	if err != nil || number > int64(century/ageUnits[parts[2]]) {
		return errors.New("give less than 100 years")
	}
	a.text, a.length = text, time.Duration(number)*ageUnits[parts[2]]
	return nil
}

func (a *age) String() string { return a.text }
func (*age) Type() string     { return "age" }

func (a age) MarshalJSON() ([]byte, error) { return json.Marshal(a.length.Seconds()) }

// ago is zero if the flag was left out.
func (a *age) ago() time.Time {
	if a.text == "" {
		return time.Time{}
	}
	return time.Now().Add(-a.length)
}
