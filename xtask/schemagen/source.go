package main

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"log"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"
)

// source parses the packages of the pinned modules on demand.
type source struct {
	modules  map[string]string // module path to folder
	packages map[string]*goPackage
}

type goPackage struct {
	path      string
	types     map[string]*declaration
	constants map[string]string     // string constants by name
	values    map[string][]ast.Expr // constants by the name of their type
}

// declaration is a named type.
type declaration struct {
	pkg     *goPackage
	spec    *ast.TypeSpec
	markers markers
	imports map[string]string
}

// markers are the "+key=value" lines of a comment.
type markers map[string][]string

func (m markers) has(key string) bool { return len(m[key]) > 0 }

func (m markers) last(key string) string {
	if !m.has(key) {
		return ""
	}
	return m[key][len(m[key])-1]
}

func markersOf(comments ...*ast.CommentGroup) markers {
	found := markers{}
	for _, comment := range comments {
		for line := range strings.Lines(comment.Text()) {
			if marker, ok := strings.CutPrefix(strings.TrimSpace(line), "+"); ok {
				key, value, _ := strings.Cut(marker, "=")
				found[key] = append(found[key], value)
			}
		}
	}
	return found
}

func newSource() *source {
	s := &source{modules: map[string]string{}, packages: map[string]*goPackage{}}
	for _, name := range []string{"api", "apimachinery", "apiextensions-apiserver", "kube-aggregator"} {
		output, err := exec.Command("go", "mod", "download", "-json", "k8s.io/"+name).Output()
		check(err)
		var module struct{ Path, Dir string }
		check(json.Unmarshal(output, &module))
		s.modules[module.Path] = module.Dir
	}
	return s
}

// apiPackages lists every group and version in k8s.io/api.
func (s *source) apiPackages() (paths []string) {
	root := s.modules["k8s.io/api"]
	files, err := filepath.Glob(filepath.Join(root, "*", "v*", "register.go"))
	check(err)
	for _, file := range files {
		paths = append(paths, "k8s.io/api"+filepath.ToSlash(strings.TrimPrefix(filepath.Dir(file), root)))
	}
	return paths
}

func (s *source) folder(importPath string) string {
	for module, folder := range s.modules {
		if rest, ok := strings.CutPrefix(importPath, module+"/"); ok {
			return filepath.Join(folder, rest)
		}
	}
	log.Fatalf("%s is in none of the pinned modules", importPath)
	return ""
}

func (s *source) load(importPath string) *goPackage {
	if pkg, ok := s.packages[importPath]; ok {
		return pkg
	}
	pkg := &goPackage{importPath, map[string]*declaration{}, map[string]string{}, map[string][]ast.Expr{}}
	s.packages[importPath] = pkg
	names, err := filepath.Glob(filepath.Join(s.folder(importPath), "*.go"))
	check(err)
	for _, name := range names {
		if !strings.HasSuffix(name, "_test.go") && !strings.Contains(filepath.Base(name), "generated") {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments|parser.SkipObjectResolution)
			check(err)
			pkg.addFile(file)
		}
	}
	return pkg
}

func (pkg *goPackage) addFile(file *ast.File) {
	imports := map[string]string{}
	for _, spec := range file.Imports {
		importPath := unquote(spec.Path)
		if spec.Name != nil {
			imports[spec.Name.Name] = importPath
		} else {
			imports[path.Base(importPath)] = importPath
		}
	}
	for _, decl := range file.Decls {
		group, ok := decl.(*ast.GenDecl)
		if !ok {
			continue
		}
		for _, spec := range group.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				pkg.types[spec.Name.Name] = &declaration{pkg, spec, markersOf(group.Doc, spec.Doc), imports}
			case *ast.ValueSpec:
				if group.Tok == token.CONST && len(spec.Values) == 1 {
					pkg.addConstant(spec.Names[0].Name, spec.Type, spec.Values[0])
				}
			}
		}
	}
}

// addConstant records `Name Type = "text"`, `Name = Type("text")` and `Name = "text"`.
func (pkg *goPackage) addConstant(name string, typ, value ast.Expr) {
	if call, ok := value.(*ast.CallExpr); ok && len(call.Args) == 1 {
		typ, value = call.Fun, call.Args[0]
	}
	if literal, ok := value.(*ast.BasicLit); ok && literal.Kind == token.STRING {
		pkg.constants[name] = unquote(literal)
	}
	if typ, ok := typ.(*ast.Ident); ok {
		pkg.values[typ.Name] = append(pkg.values[typ.Name], value)
	}
}

// valuesOf lists the constants of a string type. One may be stated as a constant of another package.
func (s *source) valuesOf(decl *declaration) (values []string) {
	for _, value := range decl.pkg.values[decl.spec.Name.Name] {
		switch value := value.(type) {
		case *ast.BasicLit:
			values = append(values, unquote(value))
		case *ast.SelectorExpr:
			values = append(values, s.load(decl.imports[lastName(value.X)]).constants[value.Sel.Name])
		}
	}
	return values
}

// resolve finds the declaration that a type name means where `from` is declared; nil for a built-in type.
func (s *source) resolve(from *declaration, name ast.Expr) *declaration {
	switch name := name.(type) {
	case *ast.Ident:
		return from.pkg.types[name.Name]
	case *ast.SelectorExpr:
		return s.load(from.imports[name.X.(*ast.Ident).Name]).types[name.Sel.Name]
	}
	return nil
}

func unquote(literal *ast.BasicLit) string {
	text, err := strconv.Unquote(literal.Value)
	check(err)
	return text
}
