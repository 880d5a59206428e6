about: AWS's services for data, messages and models
keys:
  variables: [AWS_SECRET_ACCESS_KEY]
  placeholder: credproxyPlaceholder00000000000000000000
  access_key: { variables: [AWS_ACCESS_KEY_ID], placeholder: AKIACREDPROXY0000000 }
  session_token: { variables: [AWS_SESSION_TOKEN] }
# The proxy reads neither compressed requests nor the CBOR that Java's SDKs send to Kinesis.
env: { AWS_EC2_METADATA_DISABLED: "true", AWS_DISABLE_REQUEST_COMPRESSION: "true", AWS_CBOR_DISABLE: "true",
       CBOR_ENABLED: "false" }
passes: [AWS_REGION, AWS_DEFAULT_REGION]
each: [us-east-1, us-east-2, us-west-1, us-west-2, ca-central-1, ca-west-1, mx-central-1, sa-east-1, eu-central-1,
       eu-central-2, eu-north-1, eu-south-1, eu-south-2, eu-west-1, eu-west-2, eu-west-3, af-south-1, il-central-1,
       me-central-1, me-south-1, ap-east-1, ap-east-2, ap-northeast-1, ap-northeast-2, ap-northeast-3, ap-south-1,
       ap-south-2, ap-southeast-1, ap-southeast-2, ap-southeast-3, ap-southeast-4, ap-southeast-5, ap-southeast-6,
       ap-southeast-7]
# Left out are the services that hand out credentials (STS, IAM, SSO, Cognito, ECR, CodeArtifact, S3 Control,
# Secrets Manager, SSM) and those that run code under a role (Lambda, EC2, ECS, CloudFormation, EventBridge, Athena).
# Each rule fixes its service, so that no signature made for one host is good at another service, and
# proxy/worker/auth/aws_services.c lists the operations of each.
allow:
  - { url: https://s3.amazonaws.com, auth: { type: sigv4, service: s3 } }
  - { url: "https://*.s3.amazonaws.com", auth: { type: sigv4, service: s3 } }
  - { url: "https://s3.{each}.amazonaws.com", auth: { type: sigv4, service: s3 } }
  - { url: "https://*.s3.{each}.amazonaws.com", auth: { type: sigv4, service: s3 } }
  - { url: "https://dynamodb.{each}.amazonaws.com", access: write, auth: { type: sigv4, service: dynamodb } }
  - { url: "https://*.ddb.{each}.amazonaws.com", access: write, auth: { type: sigv4, service: dynamodb } }
  - { url: "https://sqs.{each}.amazonaws.com", access: write, auth: { type: sigv4, service: sqs } }
  - { url: "https://sns.{each}.amazonaws.com", access: write, auth: { type: sigv4, service: sns } }
  - { url: "https://kinesis.{each}.amazonaws.com", access: write, auth: { type: sigv4, service: kinesis } }
  - { url: "https://*.data-kinesis.{each}.amazonaws.com", access: write, auth: { type: sigv4, service: kinesis } }
  - { url: "https://*.control-kinesis.{each}.amazonaws.com", access: write, auth: { type: sigv4, service: kinesis } }
  - { url: "https://firehose.{each}.amazonaws.com", access: write, auth: { type: sigv4, service: firehose } }
  - { url: "https://logs.{each}.amazonaws.com", access: write, auth: { type: sigv4, service: logs } }
  - { url: "https://monitoring.{each}.amazonaws.com", access: write, auth: { type: sigv4, service: monitoring } }
  - { url: "https://bedrock.{each}.amazonaws.com", access: write, auth: { type: sigv4, service: bedrock } }
  - { url: "https://bedrock-runtime.{each}.amazonaws.com", access: write, auth: { type: sigv4, service: bedrock } }
  - { url: "https://bedrock-agent-runtime.{each}.amazonaws.com", access: write, auth: { type: sigv4, service: bedrock } }
  - { url: "https://runtime.sagemaker.{each}.amazonaws.com", access: write, auth: { type: sigv4, service: sagemaker } }
  - { url: "https://comprehend.{each}.amazonaws.com", access: write, auth: { type: sigv4, service: comprehend } }
  - { url: "https://polly.{each}.amazonaws.com", access: write, auth: { type: sigv4, service: polly } }
  - { url: "https://rekognition.{each}.amazonaws.com", access: write, auth: { type: sigv4, service: rekognition } }
  - { url: "https://textract.{each}.amazonaws.com", access: write, auth: { type: sigv4, service: textract } }
  - { url: "https://transcribe.{each}.amazonaws.com", access: write, auth: { type: sigv4, service: transcribe } }
  - { url: "https://translate.{each}.amazonaws.com", access: write, auth: { type: sigv4, service: translate } }
