// The shop on River. With UNIQUE set, each order is unique by its arguments.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

type Charge struct {
	Order   int   `json:"order"`
	Account int64 `json:"account"`
}

func (Charge) Kind() string { return "charge" }

type ChargeWorker struct {
	river.WorkerDefaults[Charge]
}

func (*ChargeWorker) NextRetry(*river.Job[Charge]) time.Time {
	return time.Now().Add(100 * time.Millisecond)
}

func (*ChargeWorker) Work(_ context.Context, job *river.Job[Charge]) error {
	if job.Args.Order%3 == 0 {
		panic(fmt.Sprintf("no exponent for the currency of order %d", job.Args.Order))
	}
	if _, err := os.Stat("gateway-is-back"); err != nil {
		return fmt.Errorf("the gateway timed out on order %d", job.Args.Order)
	}
	charged := must(os.OpenFile("charged", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644))
	_, err := fmt.Fprintln(charged, job.Args.Order, job.Args.Account)
	return errors.Join(err, charged.Close())
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func send(ctx context.Context, client *river.Client[pgx.Tx], orders int) {
	options := &river.InsertOpts{Queue: "billing", MaxAttempts: 2}
	options.UniqueOpts.ByArgs = os.Getenv("UNIQUE") != ""
	for order := range orders {
		must(client.Insert(ctx, Charge{Order: order, Account: 1<<53 + 1}, options))
	}
}

func main() {
	ctx := context.Background()
	driver := riverpgxv5.New(must(pgxpool.New(ctx, os.Getenv("STORE"))))
	workers := river.NewWorkers()
	river.AddWorker(workers, &ChargeWorker{})
	queues := map[string]river.QueueConfig{"billing": {MaxWorkers: 20}}
	client := must(river.NewClient(driver, &river.Config{Queues: queues, Workers: workers}))
	switch os.Args[1] {
	case "work":
		must(0, client.Start(ctx))
		<-client.Stopped()
	case "send":
		must(must(rivermigrate.New(driver, nil)).Migrate(ctx, rivermigrate.DirectionUp, nil))
		send(ctx, client, must(strconv.Atoi(os.Args[2])))
	default:
		must(client.JobRetry(ctx, must(strconv.ParseInt(os.Args[2], 10, 64))))
	}
}
