// A Go program to measure. For each line of input, it allocates that many MiB, and answers with
// its runtime's count of collections and sum of pauses in ns.
package main

import (
	"fmt"
	"runtime"
)

var live [4096][]byte

func main() {
	var mebibytes int
	var stats runtime.MemStats
	for {
		if _, err := fmt.Scan(&mebibytes); err != nil {
			return
		}
		for i := 0; i < mebibytes*1024; i++ {
			live[i%len(live)] = make([]byte, 1024)
		}
		runtime.GC() // Waits for the collection that may be running, too.
		runtime.ReadMemStats(&stats)
		fmt.Println(stats.NumGC, stats.PauseTotalNs)
	}
}
