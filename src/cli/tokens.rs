//! `rlrc tokens`: who may call the daemon.

use serde_json::{Value, json};

use super::connection::{Calls, Connection};
use super::faces::word;
use super::output;
use crate::proto::{self, CreateTokenRequest, ListTokensRequest, RevokeTokenRequest, Token};

/// The arguments of `rlrc tokens`.
pub type Args = Calls<Action, Connection>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the live tokens
    List,
    /// Create a token and print its secret, which cannot be shown again
    Create {
        name: String,
        /// What the token is for
        #[arg(long)]
        role: RoleFlag,
        /// Limit it to this gallery
        #[arg(long, value_name = "NAME")]
        gallery: Option<String>,
        /// Bind a camera token to this camera id; repeat for several
        #[arg(long, value_name = "ID")]
        camera: Vec<String>,
        /// Stop it working after this date, time or span, such as 2030-12-31 or 90d
        #[arg(long, value_name = "WHEN", value_parser = super::who::expiry)]
        expires: Option<prost_types::Timestamp>,
    },
    /// Revoke a token, and end its open streams and sessions
    Revoke { name: String },
}

/// What a token is for.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum RoleFlag {
    /// Streams frames and identifies stills, without candidates
    Camera,
    /// Reads galleries, events, previews and sightings, and identifies stills
    Viewer,
    /// Does everything
    Admin,
}

/// Runs `rlrc tokens`.
pub async fn run(Args { action, format, place: connection }: Args) -> anyhow::Result<()> {
    let mut api = connection.client()?.access();
    match action {
        Action::List => {
            let tokens = api.list_tokens(ListTokensRequest {}).await?.into_inner().tokens;
            format.rows(
                &["name", "role", "gallery", "gallery_gone", "cameras", "created", "expires"],
                tokens.into_iter().map(row),
            )?;
        }
        Action::Create { name, role, gallery, camera, expires } => {
            let role = match role {
                RoleFlag::Camera => proto::Role::Camera,
                RoleFlag::Viewer => proto::Role::Viewer,
                RoleFlag::Admin => proto::Role::Admin,
            };
            let (role, gallery) = (role.into(), gallery.unwrap_or_default());
            let token = Some(Token {
                name,
                role,
                gallery,
                cameras: camera,
                expire_time: expires,
                ..Default::default()
            });
            let created = api.create_token(CreateTokenRequest { token }).await?.into_inner();
            let mut object = row(created.token.unwrap_or_default());
            object["secret"] = json!(created.secret);
            format.done(object, &created.secret)?;
        }
        Action::Revoke { name } => {
            api.revoke_token(RevokeTokenRequest { name: name.clone() }).await?;
            format.done(json!({ "name": name }), format_args!("Revoked {name}"))?;
        }
    }
    Ok(())
}

fn row(token: Token) -> Value {
    json!({
        "name": token.name,
        "role": word(token.role().as_str_name(), "ROLE_"),
        "gallery": (!token.gallery.is_empty()).then_some(&token.gallery),
        "gallery_gone": token.gallery_gone,
        "cameras": token.cameras,
        "created": output::time(token.create_time),
        "expires": output::time(token.expire_time),
    })
}
