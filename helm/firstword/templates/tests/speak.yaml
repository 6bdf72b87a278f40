{{- $settings := include "firstword.settings" . | fromYaml }}
{{- $routers := get .Values.pools (include "firstword.routerPool" .) }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "firstword.name" . }}-test
  labels:
    app.kubernetes.io/name: firstword-test
    app.kubernetes.io/instance: {{ .Release.Name | quote }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  enableServiceLinks: false
  securityContext: {{ toYaml .Values.podSecurityContext | nindent 4 }}
  {{- with .Values.image.pullSecrets }}
  imagePullSecrets: {{ toYaml . | nindent 4 }}
  {{- end }}
  containers:
    - name: speak
      {{- include "firstword.image" (dict "root" . "image" $routers.image) | nindent 6 }}
      securityContext: {{ toYaml .Values.securityContext | nindent 8 }}
      resources:
        requests: {cpu: 100m, memory: 256Mi}
        limits: {memory: 256Mi}
      command:
        - firstword
        - say
        - Firstword is installed.
        - --output=/tmp/test.wav
        - --server={{ include "firstword.name" . }}.{{ .Release.Namespace }}.svc:{{ $settings.grpc_port }}
        {{- if .Values.secrets.tls }}
        - --ca-file=/etc/firstword/tls/tls.crt
        {{- with .Values.test.tlsServerName }}
        - --tls-server-name={{ . }}
        {{- end }}
        {{- end }}
      {{- with .Values.test.apiKeySecret }}
      env:
        - name: FIRSTWORD_API_KEY
          valueFrom:
            secretKeyRef: {name: {{ . | quote }}, key: key}
      {{- end }}
      volumeMounts:
        - {name: firstword-tmp, mountPath: /tmp}
        {{- if .Values.secrets.tls }}
        - {name: tls, mountPath: /etc/firstword/tls, readOnly: true}
        {{- end }}
  volumes:
    - {name: firstword-tmp, emptyDir: {}}
    {{- with .Values.secrets.tls }}
    - name: tls
      secret:
        secretName: {{ . | quote }}
        items: [{key: tls.crt, path: tls.crt}]
    {{- end }}
