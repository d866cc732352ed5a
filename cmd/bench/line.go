package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"time"
)

// line is a workload's fields, as the peer prints them too.
type line map[string]json.RawMessage

func (l line) text(field, value string) { l[field] = strconv.AppendQuote(nil, value) }

func (l line) set(field string, value float64) {
	l[field] = strconv.AppendFloat(nil, math.Round(value*100)/100, 'f', -1, 64)
}

func (l line) setMillis(field string, d time.Duration) { l.set(field, d.Seconds()*1000) }

// setSpread adds the median, the 99th percentile and the longest of some times.
func (l line) setSpread(prefix string, times []time.Duration) {
	slices.Sort(times)
	l.setMillis(prefix+"_p50_ms", times[len(times)/2])
	l.setMillis(prefix+"_p99_ms", times[len(times)*99/100])
	l.setMillis(prefix+"_max_ms", times[len(times)-1])
}

// number is 0 for a field that is missing or is no number.
func (l line) number(field string) float64 {
	value, _ := strconv.ParseFloat(string(l[field]), 64)
	return value
}

// lineOf runs a program that prints one line.
func lineOf(cmd *exec.Cmd) (l line, _ error) {
	cmd.Stderr = os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // so that it removes its files
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cmd, err)
	}
	err = json.Unmarshal(out, &l)
	return l, err
}

func medianOf(samples []line) line {
	median := line{}
	for field := range samples[0] {
		sorted := slices.SortedFunc(slices.Values(samples), func(a, b line) int { return cmp.Compare(a.number(field), b.number(field)) })
		median[field] = sorted[len(sorted)/2][field]
	}
	median.set("runs", float64(len(samples)))
	return median
}

func mean(times []time.Duration) (sum time.Duration) {
	for _, t := range times {
		sum += t
	}
	return sum / time.Duration(len(times))
}
