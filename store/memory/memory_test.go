package memory_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing"

	"github.com/seqwire/seqwire/store"
	"github.com/seqwire/seqwire/store/memory"
	"github.com/seqwire/seqwire/store/storetest"
)

func TestContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) (a, b store.Store) {
		s := memory.New()
		return s, s
	})
}

func Example() {
	ctx := context.Background()
	s := memory.New()
	first, err := s.Create(ctx, "orders", []byte("1000"))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := s.Swap(ctx, "orders", []byte("2000"), first); err != nil {
		log.Fatal(err)
	}
	_, err = s.Swap(ctx, "orders", []byte("1500"), first)
	fmt.Println("a second swap of the same version conflicts:", errors.Is(err, store.ErrConflict))
	// Output: a second swap of the same version conflicts: true
}
