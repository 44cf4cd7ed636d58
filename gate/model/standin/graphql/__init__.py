"""The GraphQL operations that the SDK sends. This package is imported only when the first one arrives.

Start reading at `execution.answer_graphql`. To add an operation, declare it in schema.graphql, and add its
function to `RESOLVERS` in `queries` or `mutations`. It may import all of the stand-in except `server` and
`listener`.
"""
