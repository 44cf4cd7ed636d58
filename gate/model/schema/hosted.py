"""The names that only DataHub Cloud, the hosted edition, has. An export of such an instance contains them.

They only word a finding, and decide none: a name that the release's own schema has is never looked up here.
They are the entity types of acryl-datahub-cloud 2.3.5, and its aspects of the entity types that open-source
DataHub has too, less the names of any SDK in locks/schemas.json.
"""

HOSTED_ENTITY_TYPES = frozenset({
    "actionRequest", "actionWorkflow", "assertionAssignmentRule", "assertionInferenceAdjustmentRule",
    "constraint", "contextFeedback", "dataHubAiConversation", "dataHubMetricCube", "dataHubOAuthClient",
    "dataHubOAuthSession", "dataHubRemoteExecutor", "dataHubRemoteExecutorGlobalConfig",
    "dataHubRemoteExecutorPool", "dataHubTask", "eval", "linkPreview", "monitor", "monitorSuite",
    "oauthAuthorizationServer", "recommendationModule", "relationshipType", "subscription",
})  # fmt: skip

HOSTED_ASPECTS = frozenset({
    "aiJudgmentResultCache", "anomaliesSummary", "assertionAnalyticsRunEvent", "assertionDryRunEvent",
    "assertionInferenceDetails", "assertionsSummary", "batchTestRunEvent", "certification",
    "corpGroupSettings", "corpUserInvitationStatus", "corpUserUsageFeatures", "dataHubActionInfo",
    "dataHubActionStatus", "dataHubExecutionRequestArtifactsLocation", "entityInferenceMetadata",
    "formAssignmentStatus", "formNotifications", "formSettings", "generateDescriptionResultCache",
    "incidentActivityEvent", "incidentNotificationDetails", "inferredMetadata", "inferredNeighbors",
    "lineageFeatures", "proposals", "queryUsageFeatures", "schemaFieldProfile",
    "schemaFieldsInferredMetadata", "schemaFieldsInferredNeighbors", "schemaProposals", "share",
    "testExecutionLease", "testRunStatus",
})  # fmt: skip
