apiVersion: v2
name: firstword
description: A streaming text-to-speech cluster, as a KubeRay RayService
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
