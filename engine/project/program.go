package project

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"atelier/engine/toolkit"
)

var scriptName = regexp.MustCompile(`^[\w./][\w./-]*\.(sh|bash|py|[cm]?js|ts|rb|pl|php|lua)$`)

// checkProgram notes what a command tool lacks in order to start, and watches for it.
func (p *project) checkProgram(run *value, command toolkit.Command) {
	if len(command.Run) == 0 || command.Run[0] == "" {
		return
	}
	if script := command.Script(); script != "" {
		p.watch(script)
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
