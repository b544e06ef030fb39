find_package(OpenSSL REQUIRED)
warmroute_library(callbacks PUBLIC warmroute_server PRIVATE OpenSSL::Crypto)
# Each imports only those before it.
warmroute_embed(warmroute_callbacks callback_adapter
                adapter/stand_ins.py adapter/handler_log.py adapter/handler.py adapter/serve.py)
