package chart

import (
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
)

// defaultAPIs is what Kubernetes 1.34 serves by default. Helm's own list has
// betas that are long removed and no kinds, so a chart that asks for
// policy/v1/PodDisruptionBudget would fall back to an API that no cluster has.
var defaultAPIs = []struct{ groupVersion, kinds string }{
	{"v1", "Binding ComponentStatus ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume " +
		"PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount"},
	{"admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration ValidatingAdmissionPolicy " +
		"ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration"},
	{"apiextensions.k8s.io/v1", "CustomResourceDefinition"},
	{"apiregistration.k8s.io/v1", "APIService"},
	{"apps/v1", "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet"},
	{"authentication.k8s.io/v1", "SelfSubjectReview TokenReview"},
	{"authorization.k8s.io/v1", "LocalSubjectAccessReview SelfSubjectAccessReview SelfSubjectRulesReview SubjectAccessReview"},
	{"autoscaling/v1", "HorizontalPodAutoscaler"},
	{"autoscaling/v2", "HorizontalPodAutoscaler"},
	{"batch/v1", "CronJob Job"},
	{"certificates.k8s.io/v1", "CertificateSigningRequest"},
	{"coordination.k8s.io/v1", "Lease"},
	{"discovery.k8s.io/v1", "EndpointSlice"},
	{"events.k8s.io/v1", "Event"},
	{"flowcontrol.apiserver.k8s.io/v1", "FlowSchema PriorityLevelConfiguration"},
	{"networking.k8s.io/v1", "IPAddress Ingress IngressClass NetworkPolicy ServiceCIDR"},
	{"node.k8s.io/v1", "RuntimeClass"},
	{"policy/v1", "PodDisruptionBudget"},
	{"rbac.authorization.k8s.io/v1", "ClusterRole ClusterRoleBinding Role RoleBinding"},
	{"resource.k8s.io/v1", "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice"},
	{"scheduling.k8s.io/v1", "PriorityClass"},
	{"storage.k8s.io/v1", "CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment VolumeAttributesClass"},
}

func defaultCapabilities() *chartutil.Capabilities {
	var apis chartutil.VersionSet
	for _, api := range defaultAPIs {
		apis = append(apis, api.groupVersion)
		for kind := range strings.FieldsSeq(api.kinds) {
			apis = append(apis, api.groupVersion+"/"+kind)
		}
	}
	return &chartutil.Capabilities{
		KubeVersion: chartutil.KubeVersion{Version: "v1.34.0", Major: "1", Minor: "34"},
		APIVersions: apis,
		HelmVersion: chartutil.DefaultCapabilities.HelmVersion,
	}
}
