apiVersion: v2
name: credproxy
description: Pods whose only way out is a proxy that checks each request and adds the credential
type: application
version: 0.6.0
appVersion: "0.6.0"
kubeVersion: ">=1.30.0-0"
