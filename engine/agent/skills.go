package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"atelier/engine/files"
)

const skillsFolder = "/skills"

func (a *Agent) checkSkillTools() error {
	if a.config.Skills != "" && !a.config.DefaultTools {
		return errors.New("a model opens a skill with read_file: set DefaultTools, or remove Skills")
	}
	return nil
}

// mountSkills shows a folder of skills, read-only. Each skill is a mount of its
// own, so that it may be a link to a shared folder, and so that a subagent's
// skills join its supervisor's.
func mountSkills(mounts map[string]files.Backend, folder string) {
	if folder == "" {
		return
	}
	mounts[skillsFolder] = files.ReadOnly(files.Disk(folder))
	entries, _ := os.ReadDir(folder) // the mount above gives the error to whoever reads it
	for _, entry := range entries {
		place := filepath.Join(folder, entry.Name())
		if info, err := os.Stat(place); err == nil && info.IsDir() {
			mounts[path.Join(skillsFolder, entry.Name())] = files.ReadOnly(files.Disk(place))
		}
	}
}

// skillsTree is a folder of skills as read_file sees it, so that no skill is
// offered that it could not open.
func skillsTree(folder string) fs.FS {
	mounts := map[string]files.Backend{}
	mountSkills(mounts, folder)
	tree, _ := fs.Sub(files.FS(files.Route(files.Disk(folder), mounts)), skillsFolder[1:]) // the name is valid
	return tree
}

// skillsPrompt lists the agent's skills, or is empty if it has none.
func (a *Agent) skillsPrompt(ctx context.Context) string {
	if a.config.Skills == "" {
		return ""
	}
	skills, _ := readSkills(a.config.Skills) // CheckSkills reports the faults
	if len(skills) == 0 {
		return ""
	}
	// The mask comes first, since it would not know a secret that had been cut.
	shown := func(field string, limit int) string {
		field, _ = a.masked(ctx, field, nil)
		field, _ = splitChars(field, limit)
		return field
	}
	var text strings.Builder
	text.WriteString("# Skills\n\n" +
		"Each skill below is a set of instructions for one kind of job. When a job fits a skill's description, first read that skill's file " +
		"with read_file and a limit of 1000 lines, and then follow it. A relative path in it starts in the skill's own folder. You cannot change a skill.\n")
	for _, s := range skills {
		fmt.Fprintf(&text, "\n- %s: %s\n  File: %s", s.name, shown(s.description, maxSkillDescription), path.Join(skillsFolder, s.folder, skillFile))
		if s.compatibility != "" {
			text.WriteString("\n  Needs: " + shown(s.compatibility, maxCompatibility))
		}
		if s.allowedTools != "" {
			text.WriteString("\n  Meant for the tools: " + shown(s.allowedTools, unbounded))
		}
	}
	return text.String()
}
