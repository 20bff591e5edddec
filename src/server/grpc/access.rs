use tonic::Request;

use super::{Api, Reply, convert, open, reply};
use crate::access::{Role, Token};
use crate::proto::access_service_server::AccessService;
use crate::proto::{
    self, CreateSessionRequest, CreateSessionResponse, CreateTokenRequest, CreateTokenResponse,
    DeleteSessionRequest, DeleteSessionResponse, ListAuditEntriesRequest, ListAuditEntriesResponse,
    ListTokensRequest, ListTokensResponse, RevokeTokenRequest, RevokeTokenResponse,
};
use crate::service::access::NewToken;

#[tonic::async_trait]
impl AccessService for Api {
    async fn create_token(&self, request: Request<CreateTokenRequest>) -> Reply<CreateTokenResponse> {
        let (caller, request) = open(request)?;
        let wanted = request.token.unwrap_or_default();
        let role = Role::ALL.into_iter().find(|&role| wanted.role() == role.into());
        let expires = wanted.expire_time.map(convert::micros);
        let new = NewToken {
            expires,
            name: &wanted.name,
            role,
            gallery: &wanted.gallery,
            cameras: &wanted.cameras,
        };
        let (created, secret) = self.service.access.create_token(&caller, new).await?;
        reply(CreateTokenResponse { token: Some(token(&created)), secret: secret.reveal().to_owned() })
    }

    async fn list_tokens(&self, request: Request<ListTokensRequest>) -> Reply<ListTokensResponse> {
        let tokens = self.service.access.list_tokens(&open(request)?.0)?;
        reply(ListTokensResponse {
            tokens: tokens
                .iter()
                .map(|(live, gallery_gone)| proto::Token { gallery_gone: *gallery_gone, ..token(live) })
                .collect(),
        })
    }

    async fn revoke_token(&self, request: Request<RevokeTokenRequest>) -> Reply<RevokeTokenResponse> {
        let (caller, request) = open(request)?;
        self.service.access.revoke_token(&caller, &request.name).await?;
        reply(RevokeTokenResponse {})
    }

    async fn create_session(&self, request: Request<CreateSessionRequest>) -> Reply<CreateSessionResponse> {
        let (caller, request) = open(request)?;
        let (secret, expires) = self.service.access.create_session(&caller, request.one_time)?;
        reply(CreateSessionResponse {
            secret: secret.reveal().to_owned(),
            expire_time: Some(expires.into()),
            token: Some(token(&caller.token)),
            http_port: self.http_port.into(),
        })
    }

    async fn delete_session(&self, request: Request<DeleteSessionRequest>) -> Reply<DeleteSessionResponse> {
        self.service.access.delete_session(&open(request)?.0)?;
        reply(DeleteSessionResponse {})
    }

    async fn list_audit_entries(
        &self,
        request: Request<ListAuditEntriesRequest>,
    ) -> Reply<ListAuditEntriesResponse> {
        let (caller, request) = open(request)?;
        let page = self.service.access.list_audit(&caller, request.page_size, &request.page_token).await?;
        let entries = page.items.into_iter().map(convert::audit_entry);
        reply(ListAuditEntriesResponse { entries: entries.collect(), next_page_token: page.next })
    }
}

impl From<Role> for proto::Role {
    fn from(role: Role) -> Self {
        match role {
            Role::Camera => Self::Camera,
            Role::Viewer => Self::Viewer,
            Role::Admin => Self::Admin,
        }
    }
}

fn token(token: &Token) -> proto::Token {
    proto::Token {
        name: token.name.to_string(),
        role: proto::Role::from(token.role).into(),
        gallery: convert::text(token.gallery.as_ref().map(|scope| &scope.name)),
        gallery_gone: false,
        cameras: token.cameras.iter().map(ToString::to_string).collect(),
        create_time: convert::stored_time(token.created),
        expire_time: token.expires.and_then(convert::stored_time),
    }
}
