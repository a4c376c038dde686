# What a +type line in a values.yaml stands for, as JSON Schema.
label: &label {type: string, maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
name: &name {type: string, maxLength: 253, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
optionalName: {type: string, maxLength: 253, pattern: '^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$'}
names: {type: array, items: *name}
optionalHost: {type: string, maxLength: 253, pattern: '^(([*][.])?[a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$'}
optionalDomainAndPort: {type: string, maxLength: 214, pattern: '^(([a-z0-9]([-a-z0-9]*[a-z0-9])?[.])*[a-z]([-a-z0-9]*[a-z0-9])?(:[1-9][0-9]{0,4})?)?$'}
optionalURL: {type: string, pattern: '^(https?://[^\s/]+\S*)?$', not: {pattern: '/v1/traces/?$'}}
text: {type: string, maxLength: 4096}
optionalWord: {type: string, maxLength: 2048, pattern: '^\S*$'}
optionalPath: {type: string, pattern: '^(/.*)?$'}
absolutePath: {type: string, pattern: '^/'}
# Its folder is mounted, so it must have one of its own.
optionalSocket: {type: string, pattern: '^((/[-\w.]+){3,})?$'}
pathPrefix: {type: string, pattern: '^((/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)+/?)?$'}
words: {type: array, items: {type: string, pattern: '^[^\s,]+$'}}
addresses: {type: array, items: {type: string, pattern: '^[0-9a-fA-F.:]+$'}}
serviceAccounts: {type: array, items: {type: string, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?/[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}}
strings: &strings {type: object, additionalProperties: {type: string}}
positive: {type: integer, minimum: 1, maximum: 1000000}
percent: {type: integer, minimum: 0, maximum: 99}
ratio: {type: number, minimum: 0, maximum: 1}
duration: {type: string, pattern: '^([0-9]+([.][0-9]+)?(ms|s|m|h))+$'}

registry: {type: string, pattern: '^[A-Za-z0-9][-A-Za-z0-9.]*(:[0-9]+)?(/[-a-z0-9._]+)*/?$'}
optionalRegistryPath: {type: string, pattern: '^([a-z0-9][-a-z0-9.]*(:[0-9]+)?(/[a-z0-9][-a-z0-9._]*)+/?)?$'}
image: {type: string, pattern: '^[A-Za-z0-9][-A-Za-z0-9._:/@]*$'}
optionalImage: {type: string, pattern: '^([A-Za-z0-9][-A-Za-z0-9._:/@]*)?$'}
# A string, because YAML reads the tag 1.10 as the number 1.1.
tag: &tag {type: string, pattern: '^([A-Za-z0-9_][-A-Za-z0-9_.]*(@sha256:[0-9a-f]{64})?)?$'}
tags:
  type: object
  additionalProperties: false
  properties: {builder: *tag, cli: *tag, controller: *tag, egress: *tag, guest: *tag, installer: *tag, node: *tag, router: *tag, wrapper: *tag}
pullPolicy: {enum: [Always, IfNotPresent, Never]}
networkMode: {enum: [proxy, cilium]}
guestDelivery: {enum: [auto, image-volume, init-container]}
runtimes:
  type: array
  items:
    type: object
    additionalProperties: false
    required: [name, kind]
    properties: {name: *name, kind: {enum: [gvisor, kata, runc]}}
rules:
  type: array
  maxItems: 256
  items:
    type: object
    additionalProperties: false
    required: [rule]
    properties:
      rule: {type: string, minLength: 1, maxLength: 128}
      priority: {enum: [Debug, Informational, Notice, Warning, Error, Critical, Alert, Emergency]}
      tags: {type: array, maxItems: 12, items: {type: string, maxLength: 64}}
      when:
        type: object
        additionalProperties: false
        properties: {exec: &condition {type: string, minLength: 1}, open: *condition, connect: *condition, syscall: *condition, drop: *condition}
      except: {type: array, items: *condition}
      enabled: {type: boolean}

# Kubernetes would read `memory: 512` as bytes, `memory: 512m` as half of one, and `cpu: 500M` as millions.
cpu: &cpu {type: [string, number, "null"], pattern: '^([1-9][0-9]*m|[0-9]{1,5}([.][0-9]{1,3})?)$', exclusiveMinimum: 0, maximum: 100000}
# At least the 10m that a tenant's container requests by default.
cpuQuota: {type: [string, number], pattern: '^([1-9][0-9]+m|[1-9][0-9]{0,4}([.][0-9]{1,3})?|0[.]([1-9][0-9]{0,2}|0[1-9][0-9]?))$', minimum: 0.01, maximum: 100000}
memory: {type: string, pattern: '^[0-9]+([.][0-9]+)?(Mi|Gi|Ti)$'}
bytes: &bytes {type: [string, "null"], pattern: '^[0-9]+([.][0-9]+)?(Ki|[MGT]i?)$'}
quantities: &quantities
  type: [object, "null"]
  additionalProperties: false
  properties: {cpu: *cpu, memory: *bytes, ephemeral-storage: *bytes}
resources:
  type: [object, "null"]
  additionalProperties: false
  properties: {requests: *quantities, limits: *quantities}
tolerations:
  type: array
  items:
    type: object
    additionalProperties: false
    properties:
      key: {type: string}
      operator: {enum: [Equal, Exists]}
      value: {type: string}
      effect: {enum: [NoSchedule, PreferNoSchedule, NoExecute]}
      tolerationSeconds: {type: integer}

tenantName: {type: string, maxLength: 57, pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$'}
domains: {type: array, maxItems: 256, items: {type: string, pattern: '^([*][.])?([A-Za-z0-9_-]+[.])+[A-Za-z][A-Za-z0-9-]*[.]?$'}}
services:
  type: array
  maxItems: 64
  items:
    type: object
    additionalProperties: false
    required: [name, namespace]
    properties:
      name: *label
      namespace: *label
      preset: {enum: [litellm, qdrant, postgresql, valkey]}
      podLabels: {<<: *strings, minProperties: 1}
      ports: {type: array, minItems: 1, maxItems: 32, items: {type: integer, minimum: 1, maximum: 65535}}
