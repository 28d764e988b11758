text: Hello World
accents: héllo wörld ß
paragraphs: "one\ntwo\n\nthree\n"
number: 42
nothing: null
numbers: [3, 1, 2]
words: [b, A, c, a]
pairs: {b: 2, a: 1}
nested: {x: {y: [1, {z: q}], w: []}, k: v, empty: {}}
users:
  - {name: bob, uid: 2, groups: [a, b], admin: true}
  - {name: Al, uid: 1, groups: [], admin: false}
  - {name: cy, uid: 3, groups: [c]}
same_list: "{{ numbers }}"
greeting: "{{ text }}!\n"
broken: "a {{ missing }}"
half_broken: {good: "{{ number }}", bad: "{{ missing }}"}
own_key: {a: 1, b: "{{ own_key.a + 1 }}"}
backslashes: '{{ "a1" | regex_replace("(\d)", "<\1>") }}{% set n = "\n" %}{{ n }}'
omitted: {a: 1, b: "{{ omit }}"}
unsafe: !unsafe "{{ text }}"
divides: "{{ 1 / 0 }}"
ping: "{{ pong }}"
pong: "{{ ping }}"
