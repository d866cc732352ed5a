// Pipeline is a fixed graph that makes a newsletter. It fans out to a writer for
// each topic, joins their sections with a title, and asks before it publishes.
// The writer's model is scripted, so it needs no key.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/handlers"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:2024", "loopback address to listen on")
	flag.Parse()
	pipeline, err := newPipeline(func(text string) (int, error) { return fmt.Println(text) })
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err = handlers.ListenAndServe(ctx, *addr, engine.Config{DB: ".atelier/pipeline.db", Agents: []*agent.Agent{pipeline}})
	if stop(); err != nil {
		log.Fatal(err)
	}
}
