# Expressions, with the results, messages and costs that the CEL libraries of Kubernetes 1.34 give for them.

schema:
  type: object
  properties:
    name: {"type": "string", "maxLength": 20}
    text: {"type": "string"}
    mode: {"type": "string", "enum": ["on", "standby"]}
    count: {"type": "integer"}
    missing: {"type": "integer"}
    ratio: {"type": "number"}
    empty: {"type": "integer", "nullable": true}
    namespace: {"type": "string", "maxLength": 9}
    a.b/c-d__e: {"type": "boolean"}
    port: {"x-kubernetes-int-or-string": true}
    free: {"x-kubernetes-preserve-unknown-fields": true}
    since: {"type": "string", "format": "date-time"}
    day: {"type": "string", "format": "date"}
    wait: {"type": "string", "format": "duration"}
    blob: {"type": "string", "format": "byte", "maxLength": 40}
    numbers: {"type": "array", "maxItems": 8, "items": {"type": "integer"}}
    words: {"type": "array", "maxItems": 4, "items": {"type": "string", "maxLength": 30}}
    tags: {"type": "array", "x-kubernetes-list-type": "set", "items": {"type": "integer"}}
    ports: {"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["id"], "items": {"type": "object", "required": ["id"], "properties": {"id": {"type": "string", "maxLength": 5}, "to": {"type": "integer"}}}}
    labels: {"type": "object", "maxProperties": 6, "additionalProperties": {"type": "string", "maxLength": 10}}
self:
  name: "Grüße aus Köln"
  text: "a=1;b=22"
  mode: "on"
  count: 4
  ratio: 2
  empty: null
  namespace: "team"
  a.b/c-d__e: true
  port: "25%"
  free: {"x": [1]}
  since: "2024-02-29T23:30:00.25-02:00"
  day: "2024-03-10"
  wait: "1 day 2h"
  blob: "aGk="
  numbers: [3, 1, 2]
  words: ["red", "green"]
  tags: [1, 2]
  ports: [{"id": "a", "to": 1}, {"id": "b"}]
  labels: {"app": "web"}
oldSelf:
  tags: [2, 1]
  numbers: [1, 2, 3]
  ports: [{"id": "b"}, {"id": "a", "to": 1}]

cases:
# Literals and operators
- expression: |-
    [0x1F, -9223372036854775808, 7 / -2, 7 % -2, --3]
  value: [31, -9223372036854775808, -3, 1, 3]
  costs: {estimated: "12", actual: 12}
- expression: |-
    ['\x41\101\u00e9', r'\d', """a"b"""]
  value: ["AAé", "\\d", "a\"b"]
  costs: {estimated: "10", actual: 0}
- expression: |-
    b'\xff' + bytes('é')
  value: "/8Op"
  costs: {estimated: "2", actual: 1}
- expression: |-
    1 + 2 * 3 < 8 == true ? 'yes' : 'no' // a comment
  value: "yes"
  costs: {estimated: "4", actual: 4}
- expression: |-
    9223372036854775807 + self.count
  error: "integer overflow"
- expression: |-
    uint(self.count) - 5u
  error: "unsigned integer overflow"
- expression: |-
    self.count / (self.count - 4)
  error: "division by zero"
- expression: |-
    [dyn(4u) == self.count, self.count < 4.5, dyn(self.count) in [4.0], 0.0 / 0.0 == 0.0 / 0.0]
  value: [true, true, true, false]
  costs: {estimated: "33", actual: 22}
- expression: |-
    [string(1e6), string(0.5), string(self.wait), string(self.since)]
  value: ["1e+06", "0.5", "93600s", "2024-02-29T23:30:00.25-02:00"]
  costs: {estimated: "18", actual: 16}
- expression: |-
    [int('-12'), int(2.9), int(self.since)]
  value: [-12, 2, 1709256600]
  costs: {estimated: "15", actual: 13}
- expression: |-
    int(self.text)
  error: "type conversion error from 'string' to 'int'"
- expression: |-
    dyn(self.name) + 1
  error: "no such overload"

# Errors that logic gets past
- expression: |-
    self.missing > 0 || self.count > 0
  value: true
  costs: {estimated: "6", actual: 6}
- expression: |-
    self.missing > 0 && self.count > 9
  value: false
  costs: {estimated: "6", actual: 6}
- expression: |-
    self.missing > 0 && self.count > 0
  error: "no such key: missing"
- expression: |-
    [0, 4].exists(n, 4 / n == 1)
  value: true
  costs: {estimated: "25", actual: 15}
- expression: |-
    [0, 4].all(n, 4 / n == 1)
  error: "division by zero"

# Reading by the schema
- expression: |-
    [has(self.name), has(self.missing), has(self.empty), has(self.labels.app), has(self.labels.tier)]
  value: [true, false, false, true, false]
  costs: {estimated: "17", actual: 17}
- expression: |-
    self.ratio / 4.0
  value: 0.5
  costs: {estimated: "3", actual: 3}
- expression: |-
    self.a__dot__b__slash__c__dash__d__underscores__e && self.namespace == self.__namespace__
  value: true
  costs: {estimated: "10", actual: 7}
- expression: |-
    type(self.port) == string ? self.port.endsWith('%') : self.port < 100
  value: true
  costs: {estimated: "7", actual: 7}
- expression: |-
    self.mode + self.mode == 'onon'
  value: true
  costs: {estimated: "7", actual: 6}
- expression: |-
    self.blob == b'hi' && self.day - self.since > self.wait
  value: true
  costs: {estimated: "11", actual: 11}
- expression: |-
    self.numbers[3]
  error: "index out of bounds: 3"
- expression: |-
    self.labels['tier']
  error: "no such key: tier"
- expression: |-
    [self.tags == oldSelf.tags, self.ports == oldSelf.ports, self.numbers == oldSelf.numbers]
  value: [true, true, false]
  costs: {estimated: "185908", actual: 25}
- expression: |-
    self.tags + [2, 5]
  value: [1, 2, 5]
  costs: {estimated: "13", actual: 3}
- expression: |-
    (oldSelf.ports + self.ports).map(p, p.id)
  value: ["b", "a"]
  costs: {estimated: "8007316", actual: 34}

# Macros
- expression: |-
    self.ports.all(p, self.ports.exists_one(q, q.id == p.id))
  value: true
  costs: {estimated: "654255606828", actual: 41}
- expression: |-
    self.numbers.filter(n, n > 1).map(n, n != 2, n * n)
  value: [9]
  costs: {estimated: "272", actual: 55}
- expression: |-
    self.words.all(i, w, i < 2 && w.contains('re'))
  value: true
  costs: {estimated: "75", actual: 17}
- expression: |-
    self.labels.exists(k, v, k + v == 'appweb')
  value: true
  costs: {estimated: "69", actual: 11}
- expression: |-
    self.numbers.transformList(i, n, i > 0, i + n)
  value: [2, 4]
  costs: {estimated: "149", actual: 39}
- expression: |-
    self.labels.transformMap(k, v, v.size()).transformMapEntry(k, v, {v: k})
  value: {"3": "app"}
  costs: {estimated: "298", actual: 43}
- expression: |-
    self.numbers.transformMapEntry(i, n, {'same': n})
  error: "insert failed: key same already exists"

# Optionals
- expression: |-
    [self.?missing.orValue(7), self.?numbers[?9].or(self.numbers.last()).value()]
  value: [7, 2]
  costs: {estimated: "21", actual: 17}
- expression: |-
    [?self.?missing, ?self.?count.optMap(n, n + 1), ?optional.ofNonZeroValue(0)]
  value: [5]
  costs: {estimated: "32", actual: 21}
- expression: |-
    {?'a': self.labels.?app.optFlatMap(v, self.labels[?v]), ?'b': self.?labels.app}
  value: {"b": "web"}
  costs: {estimated: "54", actual: 43}
- expression: |-
    self.?missing.value()
  error: "optional.none() dereference"

# Times
- expression: |-
    [self.since.getMonth(), self.since.getDate(), self.since.getDate('-02:00'), self.since.getDayOfWeek(), self.since.getMilliseconds()]
  value: [2, 1, 29, 5, 250]
  costs: {estimated: "25", actual: 25}
- expression: |-
    [self.day.getHours('America/New_York'), (self.day + duration('24h')).getHours('America/New_York'), self.wait.getMinutes()]
  value: [19, 20, 1560]
  costs: {estimated: "21", actual: 20}
- expression: |-
    self.day.getHours('Mars/Olympus')
  error: "unknown time zone Mars/Olympus"
- expression: |-
    timestamp('9999-12-31T23:59:59Z') + self.wait
  error: "timestamp overflow"

# Strings
- expression: |-
    [self.name.size(), self.name.indexOf('e'), self.name.lastIndexOf('ü', 5), self.name.indexOf('G', 1)]
  value: [14, 4, 2, -1]
  costs: {estimated: "43", actual: 22}
- expression: |-
    [self.name.charAt(3), self.name.substring(2, 5), self.name.upperAscii(), strings.quote(' a\n'.trim() + '"')]
  value: ["ß", "üße", "GRüßE AUS KöLN", "\"a\\\"\""]
  costs: {estimated: "36", actual: 24}
- expression: |-
    self.name.substring(15)
  error: "index out of range: 15"
- expression: |-
    self.text.split(';').map(pair, pair.split('=', 1))
  value: [["a=1"], ["b=22"]]
  costs: {estimated: "41523597", actual: 33}
- expression: |-
    self.words.join(', ').replace('e', '', 2)
  value: "rd, gren"
  costs: {estimated: "149", actual: 6}
- expression: |-
    '%s has %d at %.2f%%, %x %b %s'.format([self.name, self.count, 1234.5, 'hi', 5, {'k': [1.5, 'v', null]}])
  value: "Grüße aus Köln has 4 at 1,234.50%, 6869 101 {\"k\":[1.500000, \"v\", null]}"
  costs: {estimated: "57", actual: 17}
- expression: |-
    [self.text.matches('^[\\w=;]+$'), self.text.find('\\d\\d') == '22', self.text.findAll('\\d+', 1) == ['1']]
  value: [true, true, true]
  costs: {estimated: "1572893", actual: 23}
- expression: |-
    self.name.matches('[' + self.text)
  error: "error parsing regexp: missing closing ]: `[a=1;b=22`"

# Lists and sets
- expression: |-
    [self.numbers.sum(), self.numbers.min(), self.numbers.indexOf(2), self.words.lastIndexOf('blue')]
  value: [6, 1, 2, -1]
  costs: {estimated: "94", actual: 27}
- expression: |-
    [self.words.isSorted(), sets.contains(self.numbers, self.tags), sets.equivalent(self.tags, [2, 1, 1]), sets.intersects(self.tags, [])]
  value: [false, true, true, false]
  costs: {estimated: "22020177", actual: 41}
- expression: |-
    [self.numbers.sort(), self.numbers.sortBy(n, -n), self.numbers.slice(1, 2), lists.range(2).reverse(), [[1], [1, 2]].flatten().distinct()]
  value: [[1, 2, 3], [3, 2, 1], [1], [1, 0], [1, 2]]
  costs: {estimated: "529", actual: 199}
- expression: |-
    self.numbers.slice(2, 9)
  error: "cannot slice(2, 9), list is length 3"

# URLs, quantities, addresses, formats and versions
- expression: |-
    [url('HTTPS://u@[::1]:8443/a b?k=1&k=%32#f')].map(u, [u.getScheme(), u.getHostname(), u.getPort(), u.getEscapedPath()] + u.getQuery().k)
  value: [["https", "::1", "8443", "/a%20b", "1", "2"]]
  costs: {estimated: "59", actual: 50}
- expression: |-
    ['/a', 'a', 'http://a b', 'http://a:b', 'mailto:a', 'http://[x]'].filter(u, isURL(u))
  value: ["/a", "mailto:a"]
  costs: {estimated: "111", actual: 39}
- expression: |-
    url(self.text)
  error: "URL parse error during conversion from string: parse \"a=1;b=22\": invalid URI for request"
- expression: |-
    ['2', '1.5k', '2Gi', '1.5Gi', '1000m', '1e3'].filter(q, quantity(q).isInteger())
  value: ["2", "1.5k", "2Gi", "1e3"]
  costs: {estimated: "111", actual: 71}
- expression: |-
    quantity('1Ki').add(self.count).sub(quantity('1k')).asInteger() + sign(quantity('-1m')) + quantity('1M').compareTo(quantity('1Mi'))
  value: 26
  costs: {estimated: "14", actual: 14}
- expression: |-
    quantity('1000m') == quantity('1') && quantity('250m').asApproximateFloat() == 0.25 && !isQuantity('1K')
  value: true
  costs: {estimated: "8", actual: 8}
- expression: |-
    ['10.0.0.1', '10.0.0.01', '::ffff:10.0.0.1', 'fe80::1%a', '::'].filter(a, isIP(a))
  value: ["10.0.0.1", "::"]
  costs: {estimated: "91", actual: 38}
- expression: |-
    ['10.0.0.1', '127.0.0.1', '169.254.0.1', 'ff02::1', '255.255.255.255', 'fd00::1'].filter(a, ip(a).isGlobalUnicast())
  value: ["10.0.0.1", "fd00::1"]
  costs: {estimated: "111", actual: 47}
- expression: |-
    [string(cidr('10.1.2.3/9').masked()), string(cidr('fd00:0::1/64').ip())]
  value: ["10.0.0.0/9", "fd00::1"]
  costs: {estimated: "17", actual: 17}
- expression: |-
    [cidr('10.0.0.0/8').containsIP('10.9.9.9'), cidr('10.0.0.0/8').containsCIDR('10.0.0.0/7'), cidr('::/0').containsIP(ip('10.0.0.1'))]
  value: [true, false, false]
  costs: {estimated: "31", actual: 20}
- expression: |-
    cidr('10.0.0.0/' + self.text)
  error: "network address parse error during conversion from string: network address parse error during conversion from string: netip.ParsePrefix(\"10.0.0.0/a=1;b=22\"): bad bits after slash: \"a=1;b=22\""
- expression: |-
    format.dns1123Label().validate('a.b').value() + format.named('date').value().validate(self.text).value()
  value: ["must not contain dots", "invalid date"]
  costs: {estimated: "10066376", actual: 34}
- expression: |-
    format.dns1123LabelPrefix().validate('web-').hasValue()
  value: false
  costs: {estimated: "34", actual: 10}
- expression: |-
    ['1.0.0-2', '1.0.0-10', '1.0.0-a', '1.0.0+b', '1.0.1'].map(v, semver(v).compareTo(semver('1.0.0-10')))
  value: [-1, 0, 1, 1, 1]
  costs: {estimated: "96", actual: 81}
- expression: |-
    [semver('v01.2', true).minor(), semver('1.2.3').patch()]
  value: [2, 3]
  costs: {estimated: "14", actual: 14}
- expression: |-
    semver('1.02.3')
  error: "Minor number must not contain leading zeroes \"02\""

# Expressions that do not compile
- expression: |-
    self.count >
  invalid: |-
    ERROR: <input>:1:13: Syntax error: mismatched input '<EOF>' expecting {'[', '{', '(', '.', '-', '!', 'true', 'false', 'null', NUM_FLOAT, NUM_INT, NUM_UINT, STRING, BYTES, IDENTIFIER}
     | self.count >
     | ............^
- expression: |-
    self.count = 1
  invalid: |-
    ERROR: <input>:1:12: Syntax error: token recognition error at: '= '
     | self.count = 1
     | ...........^
    ERROR: <input>:1:14: Syntax error: extraneous input '1' expecting <EOF>
     | self.count = 1
     | .............^
- expression: |-
    (self.count
  invalid: |-
    ERROR: <input>:1:12: Syntax error: missing ')' at '<EOF>'
     | (self.count
     | ...........^
- expression: |-
    self.name.
  invalid: |-
    ERROR: <input>:1:11: Syntax error: no viable alternative at input '.'
     | self.name.
     | ..........^
- expression: |-
    9223372036854775808
  invalid: |-
    ERROR: <input>:1:1: invalid int literal
     | 9223372036854775808
     | ^
- expression: |-
    has(self)
  invalid: |-
    ERROR: <input>:1:5: invalid argument to has() macro
     | has(self)
     | ....^
- expression: |-
    self.numbers.all(1, true)
  invalid: |-
    ERROR: <input>:1:18: argument must be a simple name
     | self.numbers.all(1, true)
     | .................^
- expression: |-
    self.free
  invalid: |-
    ERROR: <input>:1:5: undefined field 'free'
     | self.free
     | ....^
- expression: |-
    'é' + self.count
  invalid: |-
    ERROR: <input>:1:5: found no matching overload for '_+_' applied to '(string, int)'
     | 'é' + self.count
     | .．..^
- expression: |-
    self.count.x || other()
  invalid: |-
    ERROR: <input>:1:11: type 'int' does not support field selection
     | self.count.x || other()
     | ..........^
    ERROR: <input>:1:22: undeclared reference to 'other' (in container '')
     | self.count.x || other()
     | .....................^
- expression: |-
    self.count && true
  invalid: |-
    ERROR: <input>:1:5: expected type 'bool' but found 'int'
     | self.count && true
     | ....^
- expression: |-
    self.count.all(n, true)
  invalid: |-
    ERROR: <input>:1:5: expression of type 'int' cannot be range of a comprehension (must be list, map, or dynamic)
     | self.count.all(n, true)
     | ....^
- expression: |-
    self.numbers.filter(n, n)
  invalid: |-
    ERROR: <input>:1:20: found no matching overload for '_?_:_' applied to '(int, list(int), list(int))'
     | self.numbers.filter(n, n)
     | ...................^
- expression: |-
    [1, 'a'] == [] && {'a': 1, 'b': 1.0} == {}
  invalid: |-
    ERROR: <input>:1:5: expected type 'int' but found 'string'
     | [1, 'a'] == [] && {'a': 1, 'b': 1.0} == {}
     | ....^
    ERROR: <input>:1:33: expected type 'int' but found 'double'
     | [1, 'a'] == [] && {'a': 1, 'b': 1.0} == {}
     | ................................^
- expression: |-
    duration('1d') > self.wait && timestamp('today') > self.day && self.name.matches('(')
  invalid: |-
    ERROR: <input>:1:10: invalid duration argument
     | duration('1d') > self.wait && timestamp('today') > self.day && self.name.matches('(')
     | .........^
    ERROR: <input>:1:41: invalid timestamp argument
     | duration('1d') > self.wait && timestamp('today') > self.day && self.name.matches('(')
     | ........................................^
    ERROR: <input>:1:82: invalid matches argument
     | duration('1d') > self.wait && timestamp('today') > self.day && self.name.matches('(')
     | .................................................................................^
- expression: |-
    '%d'.format([self.name]) + '%s'.format([1, 2])
  invalid: |-
    ERROR: <input>:1:18: error during formatting: decimal clause can only be used on integers, was given string
     | '%d'.format([self.name]) + '%s'.format([1, 2])
     | .................^
    ERROR: <input>:1:39: too many arguments supplied to string.format (expected 1, got 2)
     | '%d'.format([self.name]) + '%s'.format([1, 2])
     | ......................................^
- expression: |-
    self.name.find('a{2,1}')
  invalid: |-
    error parsing regexp: invalid repeat count: `{2,1}`
- expression: |-
    int('x')
  invalid: |-
    type conversion error from 'string' to 'int'
