package main

import (
	"cmp"
	"encoding/json"
	"go/ast"
	"log"
	"maps"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// schema holds the structs that the kinds reach.
type schema struct {
	source  *source
	structs map[*declaration]*structure
}

type structure struct {
	decl   *declaration
	isKind bool
	fields []*field // in JSON's order, with embedded structs flattened
	wire   []wire
	unions []union
}

type field struct {
	name, goName, embeddedIn     string
	typ                          *fieldType
	pointer, printed, required   bool
	topology                     string
	listKeys                     []string
	patchStrategy, patchMergeKey string
	defaultJSON                  string
}

// fieldType mirrors the Type of the object crate.
type fieldType struct {
	variant string
	goType  string
	item    *fieldType
	target  *structure
	choices []string
	markers markers // of the named type, if it is no struct
}

// wire is a protobuf field: one of the struct's, or an embedded struct's fields.
type wire struct {
	number int
	name   string
	inline []wire
}

type union struct {
	Discriminator string            `json:"discriminator,omitempty"`
	Fields        map[string]string `json:"fields-to-discriminateBy"`
}

// The types that have encodings of their own, by the end of their import path and their name.
var special = map[string]string{
	"resource.Quantity": "Quantity", "intstr.IntOrString": "IntOrString", "runtime.RawExtension": "RawExtension",
	"meta/v1.Time": "Time", "meta/v1.MicroTime": "MicroTime", "meta/v1.FieldsV1": "FieldsV1",
	".JSON": "Json", ".ExtraValue": "StringList", ".Verbs": "StringList", ".JSONSchemaPropsOrBool": "SchemaOrBool",
	".JSONSchemaPropsOrArray": "SchemaOrList", ".JSONSchemaPropsOrStringArray": "SchemaOrStrings",
}

var builtin = map[string]string{"string": "String", "bool": "Bool", "int32": "Int32", "int64": "Int64", "float64": "Float"}

func newSchema(source *source) *schema {
	return &schema{source, map[*declaration]*structure{}}
}

// addKinds adds every struct of the package that embeds TypeMeta.
func (s *schema) addKinds(pkg *goPackage) {
	for _, decl := range pkg.types {
		if body, ok := decl.spec.Type.(*ast.StructType); ok && len(body.Fields.List) > 0 {
			if first := body.Fields.List[0]; first.Names == nil && lastName(first.Type) == "TypeMeta" {
				s.structure(decl).isKind = true
			}
		}
	}
}

func isStruct(decl *declaration) bool {
	_, ok := decl.spec.Type.(*ast.StructType)
	return ok
}

func lastName(expr ast.Expr) string {
	switch expr := expr.(type) {
	case *ast.SelectorExpr:
		return expr.Sel.Name
	case *ast.Ident:
		return expr.Name
	}
	return ""
}

func (s *schema) structure(decl *declaration) *structure {
	if known, ok := s.structs[decl]; ok {
		return known
	}
	result := &structure{decl: decl}
	s.structs[decl] = result
	for !isStruct(decl) { // type A B
		decl = s.source.resolve(decl, decl.spec.Type)
	}
	own := union{Fields: map[string]string{}}
	for _, member := range decl.spec.Type.(*ast.StructType).Fields.List {
		if member.Tag == nil {
			continue
		}
		tag, marks := reflect.StructTag(unquote(member.Tag)), markersOf(member.Doc)
		name, _, _ := strings.Cut(tag.Get("json"), ",")
		var inline []wire
		switch name {
		case "-":
			continue
		case "":
			inline = result.embed(s.structure(s.source.resolve(decl, member.Type)))
		default:
			added := s.field(decl, member, name, tag, marks)
			result.fields = append(result.fields, added)
			if marks.has("unionDiscriminator") {
				own.Discriminator = name
			} else if decl.markers.has("union") || marks.has("union") {
				own.Fields[name] = added.goName
			}
		}
		// Only the number is taken from the tag: the wire type that it states is often wrong.
		if parts := strings.Split(tag.Get("protobuf"), ","); len(parts) > 1 && lastName(member.Type) != "TypeMeta" {
			number, err := strconv.Atoi(parts[1])
			check(err)
			result.wire = append(result.wire, wire{number, name, inline})
		}
	}
	if len(own.Fields) > 0 || own.Discriminator != "" {
		result.unions = append(result.unions, own)
	}
	slices.SortFunc(result.wire, func(a, b wire) int { return a.number - b.number })
	return result
}

// embed flattens an embedded struct's fields into this one, and returns their protobuf fields.
func (result *structure) embed(inner *structure) []wire {
	for _, original := range inner.fields {
		copied := *original
		copied.embeddedIn = strings.TrimSuffix(inner.decl.spec.Name.Name+"."+copied.embeddedIn, ".")
		result.fields = append(result.fields, &copied)
	}
	result.unions = append(result.unions, inner.unions...)
	return inner.wire
}

func (s *schema) field(owner *declaration, member *ast.Field, name string, tag reflect.StructTag, marks markers) *field {
	f := &field{name: name, goName: lastName(member.Type)}
	if member.Names != nil {
		f.goName = member.Names[0].Name
	}
	_, f.pointer = member.Type.(*ast.StarExpr)
	f.typ = s.fieldType(owner, member.Type)
	options := strings.Split(tag.Get("json"), ",")[1:]
	omitEmpty := slices.Contains(options, "omitempty")
	// Go never finds a struct empty, and most special types are structs.
	canBeEmpty := f.pointer || slices.Contains([]string{"String", "Bool", "Int32", "Int64", "Float", "Bytes", "List", "Map", "StringList"}, f.typ.variant)
	f.printed = !(omitEmpty && canBeEmpty) && !slices.Contains(options, "omitzero")
	f.required = marks.has("required") || !(marks.has("optional") || omitEmpty)
	f.patchStrategy, f.patchMergeKey = tag.Get("patchStrategy"), tag.Get("patchMergeKey")
	f.topology = cmp.Or(marks.last("listType"), marks.last("mapType"), marks.last("structType"), f.typ.markers.last("mapType"))
	f.listKeys = marks["listMapKey"]
	f.defaultJSON = cmp.Or(marks.last("default"), f.typ.markers.last("default"))
	if constant, ok := strings.CutPrefix(f.defaultJSON, "ref("); ok {
		f.defaultJSON = strconv.Quote(owner.pkg.constants[strings.TrimSuffix(constant, ")")])
	}
	return f
}

func (s *schema) fieldType(owner *declaration, expr ast.Expr) *fieldType {
	switch expr := expr.(type) {
	case *ast.StarExpr:
		return s.fieldType(owner, expr.X)
	case *ast.InterfaceType:
		return &fieldType{variant: "Json", goType: "interface {}"}
	case *ast.MapType:
		item := s.fieldType(owner, expr.Value)
		return &fieldType{variant: "Map", goType: "map[" + s.fieldType(owner, expr.Key).goType + "]" + item.goType, item: item, choices: item.choices}
	case *ast.ArrayType:
		if lastName(expr.Elt) == "byte" {
			return &fieldType{variant: "Bytes", goType: "[]uint8"}
		}
		item := s.fieldType(owner, expr.Elt)
		return &fieldType{variant: "List", goType: "[]" + item.goType, item: item, choices: item.choices}
	}
	if decl := s.source.resolve(owner, expr); decl != nil {
		return s.namedType(decl)
	}
	variant, ok := builtin[lastName(expr)]
	if !ok {
		log.Fatalf("%s has a field of type %s, which the tables cannot hold", owner.spec.Name, lastName(expr))
	}
	return &fieldType{variant: variant, goType: lastName(expr)}
}

func (s *schema) namedType(decl *declaration) *fieldType {
	name := decl.spec.Name.Name
	goType := path.Base(decl.pkg.path) + "." + name
	for suffix, variant := range special {
		if strings.HasSuffix(decl.pkg.path+"."+name, suffix) {
			result := &fieldType{variant: variant, goType: goType}
			if strings.HasPrefix(variant, "SchemaOr") {
				result.target = s.structure(decl.pkg.types["JSONSchemaProps"])
			}
			return result
		}
	}
	if isStruct(decl) {
		return &fieldType{variant: "Struct", goType: goType, target: s.structure(decl)}
	}
	result := s.fieldType(decl, decl.spec.Type)
	if !decl.spec.Assign.IsValid() {
		result.goType, result.markers = goType, decl.markers
	}
	if decl.markers.has("enum") && !decl.spec.Assign.IsValid() {
		result.choices = slices.Compact(slices.Sorted(slices.Values(s.source.valuesOf(decl))))
	}
	return result
}

func (s *structure) name() string { return s.decl.spec.Name.Name }

// openAPIName turns k8s.io/api/core/v1 and Pod into io.k8s.api.core.v1.Pod.
func (s *structure) openAPIName() string {
	return "io.k8s." + strings.ReplaceAll(strings.TrimPrefix(s.decl.pkg.path, "k8s.io/"), "/", ".") + "." + s.name()
}

func (s *structure) unionsJSON() string {
	if len(s.unions) == 0 {
		return ""
	}
	text, err := json.Marshal(s.unions)
	check(err)
	return string(text)
}

// byPackage groups the structs, each group sorted by name.
func (s *schema) byPackage() map[*goPackage][]*structure {
	groups := map[*goPackage][]*structure{}
	for _, one := range slices.SortedFunc(maps.Values(s.structs), func(a, b *structure) int { return cmp.Compare(a.name(), b.name()) }) {
		groups[one.decl.pkg] = append(groups[one.decl.pkg], one)
	}
	return groups
}
