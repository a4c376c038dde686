openapi: 3.0.3
info:
  title: Paddock's sandbox API
  version: "1"
  description: >
    The calls of E2B's API that the router serves. Any other call gets 501. A body may have 1 MiB, and a call waits
    up to 3 minutes for its sandbox. Commands and files go to the same address in envd's dialect, with the headers
    E2b-Sandbox-Id and X-Access-Token.
security: [{apiKey: []}]
paths:
  /sandboxes:
    post: &create
      summary: Create a sandbox, and answer once it is ready
      parameters:
        - name: Idempotency-Key
          in: header
          description: The same request with the same value returns the same sandbox, for as long as that exists. Another request gets 409.
          schema: {type: string}
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/NewSandbox"}}}}
      responses:
        "201": &sandbox {$ref: "#/components/responses/Sandbox"}
        default: &error {$ref: "#/components/responses/Error"}
  /v2/sandboxes:
    post: *create
    get:
      summary: List the sandboxes that the namespace's keys have created
      parameters:
        - {name: state, in: query, description: "running, paused, or both with a comma", schema: {type: string}}
        - {name: template, in: query, schema: {type: string}}
        - {name: metadata, in: query, description: "A query such as user=ada&app=chat, with each name and value escaped once more", schema: {type: string}}
        - {name: startedAfter, in: query, schema: {type: string, format: date-time}}
        - &order {name: order, in: query, description: By the time of creation, schema: {type: string, enum: [desc, asc], default: desc}}
        - &limit {name: limit, in: query, description: Over 1000 counts as 1000, schema: {type: integer, minimum: 1, default: 100}}
        - &nextToken {name: nextToken, in: query, description: The header X-Next-Token of the page before, schema: {type: string}}
      responses:
        "200":
          description: A page, with no access tokens
          headers: &paging {X-Next-Token: {description: Absent on the last page, schema: {type: string}}}
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Sandbox"}}}}
        default: *error
  /sandboxes/{id}:
    parameters: &id [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      summary: Describe a sandbox
      responses: {"200": *sandbox, default: *error}
    delete:
      summary: Kill a sandbox, with its files
      responses: &done {"204": {description: Done}, default: *error}
  /sandboxes/{id}/connect: &connect
    parameters: *id
    post:
      summary: Get an access token, resuming the sandbox if it is paused (201). Its life is never shortened
      requestBody: {content: {application/json: {schema: {type: object, properties: {timeout: &timeout {$ref: "#/components/schemas/Timeout"}}}}}}
      responses: {"200": *sandbox, "201": *sandbox, default: *error}
  /v2/sandboxes/{id}/connect: *connect
  /sandboxes/{id}/timeout:
    parameters: *id
    post:
      summary: Set the time that a running sandbox has left
      requestBody: {content: {application/json: {schema: {type: object, required: [timeout], properties: {timeout: *timeout}}}}}
      responses: *done
  /sandboxes/{id}/pause:
    parameters: *id
    post:
      summary: Save a sandbox and stop it. 400 if that would lose work, and 409 if it is paused already
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                memory: {type: boolean, default: true, description: "With false, its processes may be ended where its memory cannot be saved"}
      responses: *done
  /sandboxes/{id}/paused-retention:
    parameters: *id
    put:
      summary: Set how long a sandbox is kept once it is paused
      requestBody: {content: {application/json: {schema: {type: object, properties: {pausedRetentionSeconds: &retention {$ref: "#/components/schemas/Retention"}}}}}}
      responses: *done
  /sandboxes/{id}/network:
    parameters: *id
    put:
      summary: Replace a sandbox's own network settings. 403, and no change, if its SandboxPolicy does not offer a host
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                allowOut: &hosts {type: array, maxItems: 128, items: {type: string}, description: "Names, wildcards, addresses and ranges"}
                denyOut: *hosts
                rules: &rules
                  type: object
                  description: "For each host, [{transform: {headers: {NAME: VALUE}}}]. A value is ${e2b.secrets.NAME}, alone or after a word such as Bearer"
                allow_internet_access: &internet {type: boolean, description: "With false, every host but those of allowOut is denied. With true, nothing is opened"}
      responses: *done
  /sandboxes/{id}/metrics:
    parameters: *id
    get:
      summary: Take one sample. There is none for a sandbox that is stopped, or a period that leaves out the present
      parameters:
        - {name: start, in: query, description: Unix time, schema: {type: integer}}
        - {name: end, in: query, description: Unix time, schema: {type: integer}}
      responses:
        "200": {description: The samples, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Metric"}}}}}
        default: *error
  /sandboxes/{id}/preview-links:
    parameters: *id
    post:
      summary: Make a link with which a browser opens one port. This call is Paddock's own, and gets 501 in a cluster with no previews
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [port]
              properties:
                port: {type: integer, minimum: 1, maximum: 65535}
                seconds: {type: integer, minimum: 1, maximum: 43200, default: 3600, description: "How long the link works, unless the API key is revoked first"}
      responses:
        "201":
          description: The link
          content: {application/json: {schema: {type: object, properties: {url: {type: string}, expiresAt: {type: string, format: date-time}}}}}
        default: *error
  /sandboxes/{id}/fork:
    parameters: *id
    post:
      summary: Start copies of a running sandbox, with its variables, metadata and lifecycle
      requestBody:
        content: {application/json: {schema: {type: object, properties: {count: {type: integer, minimum: 1, maximum: 100, default: 1}, timeout: *timeout}}}}
      responses:
        "201":
          description: A sandbox or an error for each copy
          content:
            application/json:
              schema: {type: array, items: {type: object, properties: {sandbox: {$ref: "#/components/schemas/Sandbox"}, error: {$ref: "#/components/schemas/Error"}}}}
        default: *error
  /sandboxes/{id}/snapshots:
    parameters: *id
    post:
      summary: Save a running sandbox. The snapshot's ID can then stand for a template's
      requestBody: {content: {application/json: {schema: {type: object, properties: {name: {type: string, description: A DNS label that is not taken}}}}}}
      responses:
        "201": {description: The snapshot, content: {application/json: {schema: {$ref: "#/components/schemas/Snapshot"}}}}
        default: *error
  /snapshots:
    get:
      summary: List the snapshots that the namespace's keys have created
      parameters: [{name: sandboxID, in: query, schema: {type: string}}, {name: name, in: query, schema: {type: string}}, *order, *limit, *nextToken]
      responses:
        "200": {description: A page, headers: *paging, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Snapshot"}}}}}
        default: *error
  /v2/templates:
    get:
      summary: List the namespace's templates
      parameters: [*order, *limit, *nextToken]
      responses: {"200": {description: A page, headers: *paging}, default: *error}
  /templates/{id}:
    parameters: *id
    delete:
      summary: Delete a snapshot, or a template that a key has built. A name without a tag deletes all its tags
      responses: *done
  /templates/{id}/{part}:
    parameters: [&pathID {name: id, in: path, required: true, schema: {type: string}}, {name: part, in: path, required: true, schema: {type: string}}]
    get:
      summary: As /templates/aliases/NAME, check that a template or snapshot exists. As /templates/NAME/tags, list its tags
      responses: {"200": {description: "templateID and public, or an array of tag, buildID and createdAt"}, default: *error}
  /v3/templates:
    post:
      summary: Ask for a build, which then waits for its steps
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties: {name: {type: string}, tags: {type: array, maxItems: 1, items: {type: string}}, cpuCount: {type: integer}, memoryMB: {type: integer}}
      responses: {"202": {description: templateID and buildID}, default: *error}
  /templates/{id}/files/{hash}:
    parameters: [*pathID, {name: hash, in: path, required: true, schema: {type: string}}]
    get:
      summary: Ask whether a step's files have been uploaded, and where to put them
      responses: {"201": {description: present and url}, default: *error}
  /template-files/{id}:
    parameters: [*pathID, {name: token, in: query, required: true, schema: {type: string}}]
    put:
      summary: Upload a tar archive, which may be gzipped, to that URL
      security: []
      responses: {"200": {description: Stored}, default: *error}
  /v2/templates/{id}/builds/{build}:
    parameters: &build [*pathID, {name: build, in: path, required: true, schema: {type: string}}]
    post:
      summary: Start a build, with fromImage or fromTemplate, and steps, force, startCmd and readyCmd
      responses: {"202": {description: Started}, default: *error}
  /templates/{id}/builds/{build}/status:
    parameters: *build
    get:
      summary: Read a build's status and its log
      parameters: [{name: logsOffset, in: query, schema: {type: integer}}]
      responses: {"200": {description: "status, logEntries and, after a failure, reason"}, default: *error}
  /volumes:
    post:
      summary: Create a volume of a name
      responses: {"201": &volume {description: "volumeID, name and the token for its files"}, default: *error}
    get:
      summary: List the namespace's volumes
      responses: {"200": {description: An array of volumeID and name}, default: *error}
  /volumes/{id}:
    parameters: *id
    get: {summary: Describe a volume, responses: {"200": *volume, default: *error}}
    delete: {summary: Destroy a volume that a key has made. 409 if a sandbox has it, responses: *done}
  /volumecontent/{id}/path:
    parameters: &inVolume [*pathID, {name: path, in: query, required: true, schema: {type: string}}]
    get: {summary: Describe a file, security: &byToken [{volumeToken: []}], responses: {"200": &entry {description: The file's entry}, default: *error}}
    patch: {summary: "Set a file's mode, uid or gid", security: *byToken, responses: {"200": *entry, default: *error}}
    delete: {summary: Remove a file or a folder, security: *byToken, responses: *done}
  /volumecontent/{id}/dir:
    parameters: *inVolume
    get: {summary: List a folder to a depth, security: *byToken, responses: {"200": {description: An array of entries}, default: *error}}
    post: {summary: "Make a folder and, with force, its parents", security: *byToken, responses: {"201": *entry, default: *error}}
  /volumecontent/{id}/file:
    parameters: *inVolume
    get: {summary: Read a file, security: *byToken, responses: {"200": {description: Its bytes}, default: *error}}
    put: {summary: Write or replace a file, security: *byToken, responses: {"201": *entry, default: *error}}
components:
  securitySchemes:
    volumeToken: {type: http, scheme: bearer}
    apiKey: {type: apiKey, in: header, name: X-API-Key}
  responses:
    Sandbox: {description: The sandbox, content: {application/json: {schema: {$ref: "#/components/schemas/Sandbox"}}}}
    Error: {description: A refusal, content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}
  schemas:
    Timeout: {type: integer, description: Seconds from now, minimum: 0, maximum: 3153600000, default: 300}
    Retention: {type: integer, nullable: true, description: "Seconds from the pause, or from now if it is paused already, or null for no end", minimum: 0, maximum: 3153600000}
    NewSandbox:
      type: object
      description: Fields that ask for other network settings, MCP or identities get 501, and a size other than the template's gets 400.
      properties:
        templateID: {type: string, default: base, description: A SandboxTemplate's name or a snapshot's ID}
        timeout: *timeout
        metadata: {type: object, maxProperties: 128, description: At most 32 KiB, additionalProperties: {type: string}}
        envVars: {type: object, maxProperties: 1024, description: At most 256 KiB, additionalProperties: {type: string}}
        autoPause: {type: boolean, description: "At its timeout the sandbox is paused, and not killed"}
        autoResume: {type: object, properties: {enabled: {type: boolean, description: A command or a file call resumes it}}}
        pausedRetentionSeconds: *retention
        volumeMounts: &mounts
          type: array
          maxItems: 16
          items: {type: object, properties: {name: {type: string}, path: {type: string}, readOnly: {type: boolean}}}
        allow_internet_access: *internet
        network:
          type: object
          properties:
            allowOut: *hosts
            denyOut: *hosts
            rules: *rules
            allowPublicTraffic:
              type: boolean
              description: Left out, previews are public if the SandboxPolicy allows that. With true, a policy that does not gets 403
            maskRequestHost: {type: string, description: "The header Host that previews' servers get. ${PORT} stands for the port"}
    Sandbox:
      type: object
      properties:
        sandboxID: {type: string, description: The UID of its SandboxClaim without hyphens}
        templateID: {type: string}
        alias: {type: string}
        volumeMounts: *mounts
        clientID: {type: string}
        domain: {type: string, description: "A port's preview is at <port>-<sandboxID>.<domain>. In a cluster with no previews, this name leads nowhere"}
        envdVersion: {type: string}
        envdAccessToken: {type: string, description: Works for as long as the sandbox and the API key do}
        trafficAccessToken: {type: string, description: "For the header E2b-Traffic-Access-Token. It opens previews, and runs no code"}
        network:
          type: object
          properties:
            allowOut: *hosts
            denyOut: *hosts
            allowPublicTraffic: {type: boolean, description: Whether its previews are public now}
            maskRequestHost: {type: string}
        state: {type: string, enum: [running, paused]}
        startedAt: {type: string, format: date-time}
        endAt: {type: string, format: date-time}
        metadata: {type: object, additionalProperties: {type: string}}
        cpuCount: {type: integer}
        memoryMB: {type: integer}
        diskSizeMB: {type: integer}
        lifecycle: {type: object, properties: {autoResume: {type: boolean}, onTimeout: {type: string, enum: [kill, pause]}}}
        pausedRetentionSeconds: *retention
        expiresAt: {type: string, format: date-time, nullable: true, description: When a paused sandbox is deleted}
    Metric:
      type: object
      properties:
        timestamp: {type: string, format: date-time}
        timestampUnix: {type: integer}
        cpuCount: {type: integer}
        cpuUsedPct: {type: number}
        memUsed: {type: integer}
        memCache: {type: integer}
        memTotal: {type: integer}
        diskUsed: {type: integer}
        diskTotal: {type: integer}
    Snapshot:
      type: object
      properties:
        snapshotID: {type: string}
        names: {type: array, items: {type: string}}
    Error:
      type: object
      properties:
        code: {type: integer, description: The HTTP status}
        message: {type: string}
