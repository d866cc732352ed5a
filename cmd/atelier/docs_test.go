package main

import (
	"bytes"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	extast "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
)

const repositoryRoot = "../.."

// manualPage is the README or a page under docs.
type manualPage struct {
	// path is from the repository's root.
	path    string
	anchors []string
	// links are all that the page has, and tableLinks those in its tables.
	links, tableLinks []string
	// spans are the pieces of code within its text.
	spans  []string
	blocks []codeBlock
}

type codeBlock struct {
	page           string
	line           int
	language, code string
}

// readManual returns the README, and then the other pages.
func readManual(t *testing.T) (pages []manualPage) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(repositoryRoot, "docs", "*.md"))
	require.NoError(t, err)
	pages = append(pages, readManualPage(t, "README.md"))
	for _, file := range files {
		pages = append(pages, readManualPage(t, "docs/"+filepath.Base(file)))
	}
	return pages
}

var notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

func readManualPage(t *testing.T, name string) manualPage {
	t.Helper()
	source, err := os.ReadFile(filepath.Join(repositoryRoot, name))
	require.NoError(t, err)
	page, inTable := manualPage{path: name}, false
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	require.NoError(t, ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if node.Kind() == extast.KindTable {
			inTable = entering
		}
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Heading:
			words := notInAnchor.ReplaceAllString(strings.ToLower(wordsOf(node, source)), "")
			page.anchors = append(page.anchors, strings.ReplaceAll(words, " ", "-"))
		case *ast.Link:
			page.links = append(page.links, string(node.Destination))
			if inTable {
				page.tableLinks = append(page.tableLinks, string(node.Destination))
			}
		case *ast.Image:
			page.links = append(page.links, string(node.Destination))
		case *ast.CodeSpan:
			page.spans = append(page.spans, strings.ReplaceAll(wordsOf(node, source), "\n", " "))
		case *ast.FencedCodeBlock, *ast.CodeBlock:
			block := codeBlock{page: name, code: string(node.Lines().Value(source))}
			block.line = 1 + bytes.Count(source[:node.Lines().At(0).Start], []byte("\n"))
			if fenced, ok := node.(*ast.FencedCodeBlock); ok {
				block.language = string(fenced.Language(source))
			}
			page.blocks = append(page.blocks, block)
		}
		return ast.WalkContinue, nil
	}))
	return page
}

func wordsOf(node ast.Node, source []byte) (words string) {
	if leaf, ok := node.(*ast.Text); ok {
		return string(leaf.Value(source))
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		words += wordsOf(child, source)
	}
	return words
}

func TestDocsLinksResolve(t *testing.T) {
	t.Parallel()
	pages, anchors := readManual(t), map[string][]string{}
	for _, page := range pages {
		anchors[page.path] = page.anchors
	}
	for _, page := range pages {
		for _, link := range page.links {
			address, err := url.Parse(link)
			require.NoError(t, err, page.path)
			if address.IsAbs() {
				continue
			}
			target := page.path
			if address.Path != "" {
				target = path.Join(path.Dir(page.path), address.Path)
			}
			if _, err := os.Stat(filepath.Join(repositoryRoot, target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", page.path, link)
			} else if address.Fragment != "" && !slices.Contains(anchors[target], address.Fragment) {
				t.Errorf("%s links to %s, but that page has only %v", page.path, link, anchors[target])
			}
		}
	}
}

func TestDocsPagesAreInTheREADMEsTable(t *testing.T) {
	t.Parallel()
	pages := readManual(t)
	for _, page := range pages[1:] {
		assert.Contains(t, pages[0].tableLinks, page.path)
	}
}

var (
	flagName      = regexp.MustCompile(`(?:^|\s)(--[a-z][a-z-]*)`)
	listedFlag    = regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[a-z-]+)`)
	listedCommand = regexp.MustCompile(`(?m)^  ([a-z]+)  +\S`)
	// commandLine finds a command and its arguments, after any prompt, variables and folder.
	commandLine = regexp.MustCompile(`^\s*(?:\$ )?(?:[A-Z_]+=(?:\$\(.*?\)|\S*) )*(?:\S*/)?atelier ([a-z]+)([^|#;&]*)`)
)

func captured(pattern *regexp.Regexp, text string) (groups []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

// flagsByCommand reads the binary's commands and their flags from its help.
func flagsByCommand(t *testing.T) map[string][]string {
	t.Helper()
	help := func(args ...string) string {
		var output bytes.Buffer
		require.Zero(t, run(t.Context(), append(args, "--help"), &output, &output), "it printed: %s", &output)
		return output.String()
	}
	flags := map[string][]string{}
	_, list, _ := strings.Cut(help(), "Available Commands:")
	for _, command := range captured(listedCommand, list) {
		flags[command] = captured(listedFlag, help(command))
	}
	require.Contains(t, flags["serve"], "--addr")
	return flags
}

func TestDocsHaveTheBinarysCommandsAndFlags(t *testing.T) {
	t.Parallel()
	flags, mentioned := flagsByCommand(t), map[string]bool{}
	for _, page := range readManual(t) {
		lines := slices.Clone(page.spans)
		for _, block := range page.blocks {
			if block.language == "sh" || block.language == "console" {
				lines = append(lines, strings.Split(strings.ReplaceAll(block.code, "\\\n", " "), "\n")...)
			}
		}
		for _, line := range lines {
			if strings.HasPrefix(line, "--") {
				mentioned[strings.Fields(line)[0]] = true
			}
			match := commandLine.FindStringSubmatch(line)
			if match == nil {
				continue
			}
			command := match[1]
			mentioned[command] = true
			assert.NotNil(t, flags[command], "%s has %q, which is no command", page.path, line)
			for _, flag := range captured(flagName, match[2]) {
				mentioned[flag] = true
				assert.Contains(t, flags[command], flag, "%s has %q", page.path, line)
			}
		}
	}
	for command, names := range flags {
		assert.True(t, mentioned[command], "no page mentions `atelier %s`", command)
		for _, flag := range names {
			assert.True(t, mentioned[flag], "no page mentions %s of `atelier %s`", flag, command)
		}
	}
}
