package main

import (
	"flag"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var extendAPI = flag.Bool("extend-api", false, "add the new exported names to "+apiList)

const apiList = "testdata/go-api.txt"

var outsideAPI = regexp.MustCompile(`/internal/|test$`)

// The list is what programs may rely on, so a line of it may be added and never changed.
func TestTheGoAPIIsTheListedOne(t *testing.T) {
	t.Parallel()
	present := exportedAPI(t)
	data, err := os.ReadFile(apiList)
	require.NoError(t, err)
	listed := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	if *extendAPI {
		listed = slices.Compact(slices.Sorted(slices.Values(slices.Concat(listed, present))))
		require.NoError(t, os.WriteFile(apiList, []byte(strings.Join(listed, "\n")+"\n"), 0o644))
	}
	lacking := func(lines, among []string) []string {
		return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(among, line) })
	}
	assert.Empty(t, lacking(listed, present), "programs that use these would break: put them back")
	assert.Empty(t, lacking(present, listed), "unexport these, or promise them with: go test ./cmd/atelier -run GoAPI -extend-api")
}

func exportedAPI(t *testing.T) (lines []string) {
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", "{{.ImportPath}} {{.Export}}", "atelier/engine/...", "atelier/handlers").Output()
	require.NoError(t, err)
	for line := range strings.Lines(string(listing)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		if outsideAPI.MatchString(path) {
			continue
		}
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", func(string) (io.ReadCloser, error) { return os.Open(file) }).Import(path)
		require.NoError(t, err)
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				lines = append(lines, describeAPI(pkg.Name()+"."+name, object)...)
			}
		}
	}
	return lines
}

// describeAPI gives a line for a name, and one for each of its fields and methods.
func describeAPI(name string, object types.Object) []string {
	if _, isType := object.(*types.TypeName); !isType {
		return []string{name + " " + spell(object.Type())}
	}
	lines, methods := []string{name + " type"}, types.NewMethodSet(types.NewPointer(object.Type()))
	switch shape := object.Type().Underlying().(type) {
	case *types.Struct:
		for field := range shape.Fields() {
			if field.Exported() {
				lines = append(lines, name+"."+field.Name()+" "+spell(field.Type()))
			}
		}
	case *types.Interface:
		methods = types.NewMethodSet(shape)
	default:
		lines[0] += " " + spell(shape)
	}
	for method := range methods.Methods() {
		if method.Obj().Exported() {
			lines = append(lines, name+"."+method.Obj().Name()+" "+spell(method.Obj().Type()))
		}
	}
	return lines
}

// spell leaves out the names of a function's parameters and results, on which no program depends.
func spell(of types.Type) string {
	signature, ok := of.(*types.Signature)
	if !ok {
		return types.TypeString(of, (*types.Package).Name)
	}
	list := func(tuple *types.Tuple) string {
		var each []string
		for v := range tuple.Variables() {
			each = append(each, spell(v.Type()))
		}
		return strings.Join(each, ", ")
	}
	parameters := list(signature.Params())
	if signature.Variadic() {
		parameters += "..."
	}
	return "func(" + parameters + ") (" + list(signature.Results()) + ")"
}
