"""The GraphQL operations that the SDK sends. Imported only when the first one arrives."""
