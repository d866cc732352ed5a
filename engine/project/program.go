package project

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"

	"atelier/engine/toolkit"
)

var scriptName = regexp.MustCompile(`^[\w./][\w./-]*\.(sh|bash|py|[cm]?js|ts|rb|pl|php|lua)$`)

var shellName = regexp.MustCompile(`^(ba|da|k|z)?sh$`)

// checkProgram notes what a command tool lacks in order to start, and watches for it.
func (p *project) checkProgram(run *value, command toolkit.Command) {
	if len(command.Run) == 0 || command.Run[0] == "" {
		return
	}
	if script := command.Script(); script != "" {
		p.watch(script)
		checkScript(run, script, command.Run[0])
	}
	inFolder := func(name string) string {
		if !filepath.IsAbs(name) {
			name = filepath.Join(command.Dir, name)
		}
		p.watch(name)
		return name
	}

	program := command.Run[0]
	if filepath.Base(program) != program {
		if _, err := exec.LookPath(inFolder(program)); errors.Is(err, os.ErrNotExist) {
			run.lackf("the program %s does not exist; write it, or correct run", program)
		} else if err != nil {
			run.lackf("%s is not executable; make it so with chmod +x, or put its interpreter first, as in [sh, script.sh]", program)
		}
		return
	}
	if _, err := exec.LookPath(program); err != nil {
		run.lackf("the program %s was not found; install it, or write ./%[1]s for a file in the tool's folder", program)
		p.watchPath(program)
	}
	if len(command.Run) > 1 && scriptName.MatchString(command.Run[1]) {
		if _, err := os.Stat(inFolder(command.Run[1])); err != nil {
			run.lackf("the script %s does not exist; write it, or correct run", command.Run[1])
		}
	}
}

// watchPath watches for a program to be installed.
func (p *project) watchPath(program string) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		p.watch(filepath.Join(dir, program))
	}
}

// checkScript notes a script that was saved as on Windows, if the kernel or a shell has to
// read it. They take a carriage return or a byte order mark as a part of a word.
func checkScript(run *value, script, program string) {
	direct := filepath.Base(program) == filepath.Base(script)
	if runtime.GOOS == "windows" || (!direct && !shellName.MatchString(filepath.Base(program))) {
		return
	}
	file, err := os.Open(script)
	if err != nil {
		return
	}
	defer func() { _ = file.Close() }()                // it was only read
	start, _ := io.ReadAll(io.LimitReader(file, 4096)) // what cannot be read fails when it is run
	first, _, _ := bytes.Cut(start, []byte("\n"))
	switch name := filepath.Base(script); {
	case byteOrderMark(first):
		run.lackf("the script %s starts with a byte order mark, which keeps it from running; save it as UTF-8 without one", name)
	case bytes.HasSuffix(first, []byte("\r")) && (!direct || bytes.HasPrefix(first, []byte("#!"))):
		run.lackf("the script %s has Windows line ends (CRLF), which it cannot run with; save it with LF", name)
	}
}

func byteOrderMark(start []byte) bool {
	return slices.ContainsFunc([]string{"\uFEFF", "\xff\xfe", "\xfe\xff"}, func(mark string) bool { return bytes.HasPrefix(start, []byte(mark)) })
}
