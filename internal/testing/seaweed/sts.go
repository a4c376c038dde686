package seaweed

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
)

// A token with the audience STSAudience gets temporary credentials for Role.
const (
	Role        = "arn:aws:iam::role/snapshots"
	STSAudience = "sts.amazonaws.com"
)

const stsConfig = `{
  "sts": {"tokenDuration": "1h", "maxSessionLength": "12h", "issuer": "lab", "signingKey": %q},
  "providers": [{"name": "cluster", "type": "oidc", "enabled": true, "config": {"issuer": %q, "clientId": "` + STSAudience + `", "jwksUri": %q}}],
  "policies": [{"name": "snapshots", "document": {"Version": "2012-10-17", "Statement": [
    {"Effect": "Allow", "Action": ["s3:*"], "Resource": ["arn:aws:s3:::` + Bucket + `", "arn:aws:s3:::` + Bucket + `/*"]}]}}],
  "roles": [{"roleName": "snapshots", "roleArn": "` + Role + `", "attachedPolicies": ["snapshots"], "trustPolicy": {"Version": "2012-10-17",
    "Statement": [{"Effect": "Allow", "Principal": {"Federated": "*"}, "Action": ["sts:AssumeRoleWithWebIdentity"]}]}}]
}`

// STSArg is a further argument that makes the store read what PrepareSTS wrote.
const STSArg = "-s3.iam.config=sts.json"

// PrepareSTS has the store trust the tokens of an issuer, whose keys it finds at keysURL.
func PrepareSTS(dir, issuer, keysURL string) error {
	signingKey := base64.StdEncoding.EncodeToString([]byte("a key that signs only a lab's sessions"))
	return os.WriteFile(filepath.Join(dir, "sts.json"), fmt.Appendf(nil, stsConfig, signingKey, issuer, keysURL), 0o600)
}
