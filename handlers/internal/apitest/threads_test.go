package apitest

import (
	"encoding/base64"
	"fmt"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"

	"atelier/engine/agent"
	"atelier/engine/llm/scripted"
)

func TestANewThreadHasAllThatPythonsTypesRequire(t *testing.T) {
	a := serve(t, echo(t))
	assert.JSONEq(t, `{"ok":true}`, string(a.do("GET /ok", "")))
	assert.Equal(t, "true", a.do("GET /info", "").text("flags.assistants"))
	assert.JSONEq(t, `{"values":{},"interrupts":{},"metadata":{},"status":"idle"}`, string(a.do("POST /threads", "").at("{values,interrupts,metadata,status}")))
}

func TestThreadsAreFoundByTheirAgentAndCounted(t *testing.T) {
	a := serve(t, echo(t), boom(t))
	for _, name := range []string{"echo", "echo", "boom"} {
		a.do("POST "+a.thread()+"/runs/wait", says(name, "Hi."))
	}
	id := a.do("POST /assistants/search", `{"graph_id":"echo","select":["assistant_id"]}`).at("0.assistant_id")
	found := a.try("POST /threads/search", `{"metadata":{"assistant_id":`+string(id)+`},"limit":1,"select":["status"]}`)
	assert.JSONEq(t, `[{"status":"idle"}]`, string(found.doc))
	assert.Equal(t, "2", found.header.Get("X-Pagination-Total"))
	assert.Equal(t, doc("1\n"), a.do("POST /threads/count", `{"status":"error","metadata":{"graph_id":"boom"}}`))
	assert.Equal(t, doc("0\n"), a.do("POST /threads/count", `{"metadata":{"graph_id":"boom","assistant_id":`+string(id)+`}}`))
}

func TestThreadsAreFoundByTheirPresentValues(t *testing.T) {
	a := serve(t, chain(t))
	a.thread() // it has no state yet
	var ids []string
	for _, input := range []string{`{"trail":["x"]}`, `{"trail":["y"]}`, `{"trail":["x"],"asks":true}`} {
		thread := a.thread()
		a.do("POST "+thread+"/runs/wait", with("chain", `"input":`+input))
		ids = append(ids, path.Base(thread))
	}
	for search, want := range map[string][]string{
		`"values":{"trail":["x"]}`:                 {ids[2], ids[0]},
		`"values":{"trail":["x","c"]}`:             {ids[0]},
		`"values":{"trail":["x"],"asks":true}`:     {ids[2]},
		`"values":{"trail":["x"]},"status":"idle"`: {ids[0]},
	} {
		assert.Equal(t, want, a.do("POST /threads/search", "{"+search+"}").texts("#.thread_id"), search)
	}
	page := a.try("POST /threads/search", `{"values":{"trail":["a"]},"offset":1,"limit":1}`)
	assert.Equal(t, ids[1:2], page.texts("#.thread_id"))
	assert.Equal(t, "3", page.header.Get("X-Pagination-Total"))
	assert.Equal(t, doc("0\n"), a.do("POST /threads/count", `{"values":{"colour":null}}`))
}

func TestHistoryPagesByEveryFormOfBefore(t *testing.T) {
	a := serve(t, chain(t))
	thread := a.thread()
	a.do("POST "+thread+"/runs/wait", with("chain", `"input":{}`))
	all := a.do("POST "+thread+"/history", "{}")
	assert.Equal(t, []string{"loop", "loop", "loop", "input", "input"}, all.texts("#.metadata.source"))
	id := all.at("1.checkpoint.checkpoint_id")
	for _, form := range []string{`%s`, `{"checkpoint_id":%s}`, `{"configurable":{"checkpoint_id":%s}}`} {
		assert.Equal(t, all.at("[2]"), a.do("POST "+thread+"/history", `{"limit":1,"before":`+fmt.Sprintf(form, id)+`}`).at("[0]"), form)
	}
	assert.Equal(t, all.at("[3]"), a.do("POST "+thread+"/history", `{"limit":1,"metadata":{"source":"input"}}`).at("[0]"))
}

func TestTheFirstMessageIsEditedFromTheStateBeforeIt(t *testing.T) {
	a := serve(t, echo(t))
	thread := a.thread()
	a.do("POST "+thread+"/runs/wait", says("echo", "One.", `"metadata":{"turn":1}`))
	first := a.do("GET "+thread+"/history", "").at("@reverse.0")
	assert.JSONEq(t, `[-1,{},null]`, string(first.at("[metadata.step,values,parent_checkpoint]")))
	from := `"checkpoint":` + string(first.at("checkpoint"))
	assert.Equal(t, []string{"Two.", "heard: Two."}, a.do("POST "+thread+"/runs/wait", says("echo", "Two.", from)).texts("messages.#.content"))
	assert.Equal(t, []string{"One.", "heard: One."}, a.do("POST "+thread+"/runs/wait", with("echo", from)).texts("messages.#.content"))
	assert.Equal(t, "2", a.do("POST "+thread+"/history", `{"metadata":{"turn":1}}`).text("#"))
	assert.Equal(t, first, a.do("POST "+thread+"/history", "{"+from+"}").at("0"))
	a.restart()
	assert.Contains(t, a.try("GET /studio/ui"+thread+"?tab=history", "").doc, "Two.")
}

func TestEditsOfOneMessageAreSiblings(t *testing.T) {
	a := serve(t, echo(t))
	thread := a.thread()
	for _, text := range []string{"One.", "Two."} {
		a.do("POST "+thread+"/runs/wait", says("echo", text))
	}
	for _, text := range []string{"Three.", "Four."} {
		a.do("POST "+thread+"/runs/wait", says("echo", text, `"checkpoint":`+string(a.do("GET "+thread+"/history", "").at("1.parent_checkpoint"))))
	}
	parents := a.do("GET "+thread+"/history", "").texts(`#(metadata.source=="fork")#.parent_checkpoint.checkpoint_id`)
	assert.Equal(t, []string{parents[0], parents[0]}, parents)
}

func TestAFileIsSavedWhileAnInterruptWaits(t *testing.T) {
	edit := scripted.Call("edit_file", `{"file_path":"/a.md","old_string":"draft","new_string":"final"}`)
	a := serve(t, newAgent(t, agent.Config{Name: "editor", Model: calling(edit), DefaultTools: true, Gates: map[string]agent.Gate{"edit_file": {}}}))
	thread := a.thread()
	waiting := a.do("POST "+thread+"/runs/wait", with("editor", `"input":{"messages":["Edit."],"files":{"/a.md":"a draft"}}`)).at("__interrupt__")
	a.do("POST "+thread+"/state", `{"values":{"files":{"/a.md":"my draft","/b.md":"new"}}}`)
	assert.Equal(t, waiting, a.do("GET "+thread+"/state", "").at("interrupts"))
	assert.Equal(t, []string{"my final", "new"}, a.do("POST "+thread+"/runs/wait", resumes("editor", approveOne)).texts("files.@values.#.content"))
}

func TestAProvidersOwnBlocksAreDroppedFromAReply(t *testing.T) {
	a := serve(t, echo(t))
	done := a.do("POST /runs/wait", with("echo", `"input":{"messages":[{"type":"ai","content":[{"type":"redacted_thinking","data":"x"},`+
		`{"type":"function_call","name":"ls"},{"type":"web_search","url":7},{"type":"text","text":"Hi."}]},"Go on."]}`))
	assert.Equal(t, "Hi.", done.text("messages.0.content"))
}

func TestAStateUpdateMayStandInForANode(t *testing.T) {
	a := serve(t, chain(t))
	thread := a.thread()
	a.refuses(400, "no graph yet", "POST "+thread+"/state", `{"values":{"trail":["x"]}}`)
	a.do("POST "+thread+"/runs/wait", with("chain", `"input":{"asks":true}`))
	a.refuses(422, `no node "d"`, "POST "+thread+"/state", `{"as_node":"d"}`)
	made := a.do("POST "+thread+"/state", `{"values":{"trail":["x"]},"as_node":"b"}`)
	state := a.do("GET "+thread+"/state", "")
	assert.Equal(t, made.at("checkpoint"), state.at("checkpoint"))
	assert.JSONEq(t, `[["c"],[],"update"]`, string(state.at("[next,interrupts,metadata.source]")))
	assert.Equal(t, []string{"a", "x", "c"}, a.do("POST "+thread+"/runs/wait", with("chain")).texts("trail"))
}

func TestAThreadWithAGraphCanBeSeededWithMessagesAndFiles(t *testing.T) {
	a := serve(t, echo(t))
	thread := "/threads/" + a.do("POST /threads", `{"metadata":{"graph_id":"echo"}}`).text("thread_id")
	a.do("POST "+thread+"/state", `{"values":{"messages":[["user","Hello."],["ai","Hi."]],"files":{"a.md":"one","/b.md":{"content":["two","three"]}}}}`)
	a.do("POST "+thread+"/state", `{"values":{"files":{"/a.md":null}}}`)
	assert.Equal(t, "idle", a.do("GET "+thread, "").text("status"))
	done := a.do("POST "+thread+"/runs/wait", says("echo", "Again."))
	assert.Equal(t, []string{"Hello.", "Hi.", "Again.", "heard: Again."}, done.texts("messages.#.content"))
	assert.Equal(t, []string{"two\nthree"}, done.texts("files.@values.#.content"))
	assert.Contains(t, a.try("GET /studio/ui"+thread+"?tab=history", "").doc, "Hello.")
}

func TestMessagesComeBackAsTheyWereSent(t *testing.T) {
	a := serve(t, echo(t))
	image := "data:image/gif;base64," + base64.StdEncoding.EncodeToString([]byte("GIF89a\x01\x00\x01\x00"))
	sent := `[{"type":"system","id":"s","content":"Be brief."},` +
		`{"type":"human","id":"h","additional_kwargs":{"from":"web"},"content":[{"type":"text","text":"See <b>this</b>."},{"type":"image_url","image_url":{"url":"` + image + `"}}]}]`
	thread := a.thread()
	done := a.do("POST "+thread+"/runs/wait", with("echo", `"input":{"callbackThreadId":"x","messages":`+sent+`}`))
	assert.JSONEq(t, string(doc(sent).at("0.{type,id,content}")), string(done.at("messages.0.{type,id,content}")))
	assert.JSONEq(t, string(doc(sent).at("1")), string(done.at("messages.1.{type,id,additional_kwargs,content}")))
	page := a.try("GET /studio/ui"+thread, "").doc
	assert.Contains(t, page, "System message")
	assert.Contains(t, page, "<title>See &lt;b&gt;this&lt;/b&gt;.")
}

func TestTheStoreMatchesWholeLabels(t *testing.T) {
	a := serve(t, echo(t))
	for _, namespace := range []string{`["a"]`, `["a","b"]`, `["a","b","c"]`, `["ab"]`} {
		a.do("PUT /store/items", `{"namespace":`+namespace+`,"key":"k","value":{"n":1.0,"in":`+namespace+`}}`)
	}
	assert.Equal(t, "3", a.do("POST /store/items/search", `{"namespace_prefix":["a"],"filter":{"n":1}}`).text("items.#"))
	assert.JSONEq(t, `[["a"],["a","b"]]`, string(a.do("POST /store/namespaces", `{"prefix":["a"],"max_depth":2}`).at("namespaces")))
	assert.JSONEq(t, `[["a","b","c"]]`, string(a.do("POST /store/namespaces", `{"suffix":["*","c"]}`).at("namespaces")))
	assert.Equal(t, doc("null\n"), a.do("GET /store/items?namespace=a.b&key=other", ""))
}
