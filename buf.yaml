version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  # Google's API design guide has standard methods return the resource itself.
  except:
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_RESPONSE_STANDARD_NAME
