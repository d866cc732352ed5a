package main

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// account lists each different miss, and tells the first run that had one, or else the first.
func (r caseResult) account() (lines []string) {
	var misses []string
	times := map[string]int{}
	for _, run := range r.runs {
		for _, miss := range run.Misses {
			if times[miss]++; times[miss] == 1 {
				misses = append(misses, miss)
			}
		}
	}
	for _, miss := range misses {
		if len(r.runs) > 1 {
			miss += fmt.Sprintf(" (in %s)", count(times[miss], "run"))
		}
		lines = append(lines, miss)
	}
	told := max(0, slices.IndexFunc(r.runs, func(run caseRun) bool { return len(run.Misses) > 0 }))
	switch {
	case len(r.runs[told].Story) == 0:
	case len(r.runs) > 1:
		lines = append(lines, fmt.Sprintf("What happened in run %d:", told+1))
	default:
		lines = append(lines, "What happened:")
	}
	for _, line := range r.runs[told].Story {
		lines = append(lines, "  "+line)
	}
	return lines
}

func (r caseResult) rate() string {
	return fmt.Sprintf("%d of %d runs passed, %d%%", r.passes(), len(r.runs), 100*r.passes()/len(r.runs))
}

func (t trial) printCase(out io.Writer, r caseResult) {
	verdict, detail := "FAIL", fmt.Sprintf("%.1f s", r.took().Seconds())
	if r.passed {
		verdict = "PASS"
	}
	if t.repeat > 1 {
		detail = r.rate()
	}
	text := fmt.Sprintf("%s  %s (%s)\n", verdict, caseTitle(r.Case), detail)
	if t.verbose || r.passes() < t.repeat {
		text += "      " + strings.Join(r.account(), "\n      ") + "\n\n"
	}
	_, _ = io.WriteString(out, text) // conclude reports a broken output
}

// testSummary is what --json prints.
type testSummary struct {
	Passed     int          `json:"passed"`
	Failed     int          `json:"failed"`
	ModelCalls int          `json:"model_calls"`
	USD        float64      `json:"usd"`
	Unpriced   int          `json:"unpriced_calls"`
	Cases      []testedCase `json:"cases"`
}

type testedCase struct {
	Agent    string      `json:"agent"`
	Name     string      `json:"name"`
	File     string      `json:"file"`
	Line     int         `json:"line"`
	Model    string      `json:"model"`
	Passed   bool        `json:"passed"`
	PassRate float64     `json:"pass_rate"`
	Runs     []testedRun `json:"runs"`
}

type testedRun struct {
	Passed  bool     `json:"passed"`
	Seconds float64  `json:"seconds"`
	Misses  []string `json:"misses"`
	Story   []string `json:"story"`
}

func summarize(results []caseResult) (s testSummary) {
	for _, r := range results {
		c := testedCase{Agent: r.Agent, Name: r.Name, File: r.File, Line: r.Line, Model: r.Model, Passed: r.passed, PassRate: 100 * float64(r.passes()) / float64(len(r.runs))}
		for _, run := range r.runs {
			c.Runs = append(c.Runs, testedRun{len(run.Misses) == 0, run.took.Seconds(), append([]string{}, run.Misses...), append([]string{}, run.Story...)})
			s.ModelCalls, s.USD, s.Unpriced = s.ModelCalls+run.Usage.ModelCalls, s.USD+run.Usage.Cost, s.Unpriced+run.Usage.Unpriced
		}
		if s.Cases = append(s.Cases, c); r.passed {
			s.Passed++
		} else {
			s.Failed++
		}
	}
	return s
}

// conclude prints the totals, and returns an error if a case failed.
func (t trial) conclude(out io.Writer, results []caseResult) (err error) {
	s := summarize(results)
	if t.json {
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(s)
	} else {
		_, err = io.WriteString(out, s.text())
	}
	if err == nil && s.Failed > 0 {
		return fmt.Errorf("%d of %s failed", s.Failed, count(len(results), "case"))
	}
	return err
}

func (s testSummary) text() string {
	text := fmt.Sprintf("%d passed, %d failed, %s", s.Passed, s.Failed, count(s.ModelCalls, "model call"))
	switch {
	case s.USD > 0 && s.Unpriced > 0:
		text += fmt.Sprintf(", at least $%.4f", s.USD)
	case s.USD > 0:
		text += fmt.Sprintf(", $%.4f", s.USD)
	}
	if slices.ContainsFunc(s.Cases, func(c testedCase) bool { return strings.HasPrefix(c.Model, "scripted:") }) {
		text += "\nA scripted model tests the wiring. To test a prompt, name a real model with --model."
	}
	return text + "\n"
}

type junitReport struct {
	XMLName xml.Name     `xml:"testsuites"`
	Suites  []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Time     string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
	seconds  float64
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr,omitempty"`
	Line    int           `xml:"line,attr,omitempty"`
	Time    string        `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// writeJUnit writes a suite for each agent, and one for whatever kept the rest from running. No path means no report.
func writeJUnit(path string, results []caseResult, failure error) error {
	if path == "" {
		return nil
	}
	var report junitReport
	for i, r := range results {
		if i == 0 || r.Agent != results[i-1].Agent {
			report.Suites = append(report.Suites, junitSuite{Name: r.Agent})
		}
		report.Suites[len(report.Suites)-1].add(r)
	}
	if failure != nil {
		message, _, _ := strings.Cut(failure.Error(), ":\n")
		broken := junitCase{Name: "atelier test", Class: "atelier", Time: "0", Error: &junitProblem{message, failure.Error()}}
		report.Suites = append(report.Suites, junitSuite{Name: "atelier", Tests: 1, Errors: 1, Time: "0", Cases: []junitCase{broken}})
	}
	data, err := xml.MarshalIndent(report, "", "  ")
	if err == nil {
		err = writeFile(path, fmt.Appendf(nil, "%s%s\n", xml.Header, data), os.O_TRUNC)
	}
	if err != nil {
		return fmt.Errorf("--junit: %w; name a file that you can write", err)
	}
	return nil
}

func (s *junitSuite) add(r caseResult) {
	seconds := func(n float64) string { return fmt.Sprintf("%.3f", n) }
	c := junitCase{Name: r.Name, Class: r.Agent, File: r.File, Line: r.Line, Time: seconds(r.took().Seconds())}
	account := r.account()
	if len(r.runs) > 1 {
		account = slices.Insert(account, 0, r.rate())
	}
	if r.passed {
		c.Output = strings.Join(account, "\n")
	} else {
		c.Failure = &junitProblem{account[0], strings.Join(account, "\n")}
		s.Failures++
	}
	s.seconds += r.took().Seconds()
	s.Tests, s.Time, s.Cases = s.Tests+1, seconds(s.seconds), append(s.Cases, c)
}
