// Command schemagen writes keelson's schema tables and typed views into the folder named by its argument.
//
// It takes facts from the declarations in the Kubernetes API modules: names, field numbers, struct tags and
// the markers in comments. It copies no prose.
package main

import (
	"log"
	"os"
	"path/filepath"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: schemagen FOLDER")
	}
	source := newSource()
	paths := []string{
		"k8s.io/apimachinery/pkg/apis/meta/v1",
		"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1",
		"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1",
		"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1",
		"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1beta1",
	}
	paths = append(paths, source.apiPackages()...)
	schema := newSchema(source)
	for _, path := range paths {
		schema.addKinds(source.load(path))
	}
	// The one message on the wire that has no kind.
	schema.structure(source.load(paths[0]).types["WatchEvent"])
	for name, text := range render(schema) {
		check(os.WriteFile(filepath.Join(os.Args[1], name), []byte(text), 0o644))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
