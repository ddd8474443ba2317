// Command etcd is the etcd server at the version that go.mod pins, for the reference to store its data in.
package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() {
	etcdmain.Main(os.Args)
}
